stoker_part(base
  SOURCES console.cpp container_limits.cpp cpu_info.cpp diagnostics.cpp files.cpp system_posix.cpp text.cpp
  USES fmt::fmt Threads::Threads)
