stoker_part(live
  SOURCES assignment.cpp frame_feed.cpp frame_outputs.cpp playback.cpp tracker.cpp
  USES stoker_detect stoker_monitor
  PRIVATE Threads::Threads)
