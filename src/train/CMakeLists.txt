stoker_part(train
  SOURCES checkpointer.cpp checkpoints.cpp divergence.cpp earlier_run.cpp fine_tuning.cpp head_priors.cpp job.cpp memory_fit.cpp
          patience.cpp pipeline.cpp progress.cpp rank_messages.cpp replica_group.cpp resume_pair.cpp run_cost.cpp run_length.cpp
          saved_names.cpp schedule.cpp settings.cpp start.cpp state_file.cpp stated_classes.cpp stragglers.cpp time_budget.cpp
          time_compute.cpp trainer.cpp validation.cpp
          batch_decoder.cpp batch_painter.cpp device_loader.cpp device_loader_bench.cpp loader_contests.cpp
  USES stoker_eval stoker_check stoker_cluster stoker_monitor)
