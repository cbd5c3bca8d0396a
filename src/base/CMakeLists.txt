stoker_part(base
  SOURCES console.cpp cpu_info.cpp diagnostics.cpp fields.cpp files.cpp modules.cpp parallel.cpp path_finder.cpp
          progress_bar.cpp text.cpp text_reader.cpp
  USES fmt::fmt Threads::Threads ${CMAKE_DL_LIBS})

set(per_system console file_lock file_system modules paths process sockets system)
if(WIN32)
  list(TRANSFORM per_system APPEND _windows.cpp)
  target_sources(stoker_base PRIVATE ${per_system} win32.cpp)
  target_link_libraries(stoker_base PUBLIC ws2_32)
else()
  list(TRANSFORM per_system APPEND _posix.cpp)
  target_sources(stoker_base PRIVATE ${per_system} container_limits.cpp)
endif()

# What an executable needs before main(). Nothing calls it, so it cannot be part of a static library.
add_library(process_start INTERFACE)
if(MSVC)
  # For libraries that open files by narrow names. Our own code needs none of it.
  target_sources(process_start INTERFACE "${CMAKE_CURRENT_SOURCE_DIR}/windows.manifest")
elseif(STOKER_HAS_OPENMP AND CMAKE_SYSTEM_NAME STREQUAL "Linux")
  add_library(process_start_objects OBJECT process_start_linux.cpp)
  target_link_libraries(process_start INTERFACE $<TARGET_OBJECTS:process_start_objects>)
  add_dependencies(process_start process_start_objects)
endif()
