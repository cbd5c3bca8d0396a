stoker_part(base
  SOURCES console.cpp container_limits.cpp cpu_info.cpp diagnostics.cpp file_lock_posix.cpp files.cpp
          progress_bar.cpp system_posix.cpp
          fields.cpp modules_posix.cpp parallel.cpp path_finder.cpp text.cpp text_reader.cpp
  USES fmt::fmt Threads::Threads ${CMAKE_DL_LIBS})

# For executables that compute with OpenMP. Nothing calls it, so it cannot be part of a static library.
add_library(process_start INTERFACE)
if(STOKER_HAS_OPENMP AND CMAKE_SYSTEM_NAME STREQUAL "Linux")
  add_library(process_start_objects OBJECT process_start_linux.cpp)
  target_link_libraries(process_start INTERFACE $<TARGET_OBJECTS:process_start_objects>)
  add_dependencies(process_start process_start_objects)
endif()
