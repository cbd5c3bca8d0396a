stoker_part(engine
  SOURCES first_use.cpp freezing.cpp frozen_weights.cpp image_loss.cpp memory_plan.cpp network.cpp optimizer.cpp
          predictor.cpp profile.cpp replica.cpp run_step.cpp trial.cpp
          passes/alias_copies.cpp passes/chain_layers.cpp passes/fuse_backward.cpp passes/fuse_inference.cpp passes/join_deltas.cpp
          passes/quantize.cpp
          candidate_list.cpp gpu_passes.cpp made_up_inference.cpp pass_contest.cpp pass_queue.cpp passes/fuse_on_gpu.cpp
          passes/normalize_on_read.cpp passes/passes.cpp passes/plan_convolutions.cpp passes/recompute_inputs.cpp
          training_paths.cpp passes/convolve_slices.cpp passes/fuse_shortcuts.cpp passes/pad_channels.cpp
          passes/use_second_stream.cpp
  USES stoker_backend stoker_model)
