stoker_part(train
  SOURCES checkpoints.cpp job.cpp memory_fit.cpp pipeline.cpp progress.cpp schedule.cpp trainer.cpp validation.cpp
  USES stoker_eval stoker_check stoker_cluster stoker_monitor)
