stoker_part(engine
  SOURCES backward_pass.cpp builder.cpp first_use.cpp forward_pass.cpp freezing.cpp image_loss.cpp memory_plan.cpp
          optimizer.cpp predictor.cpp profile.cpp program.cpp replica.cpp trial.cpp
  USES stoker_backend stoker_model)
