# The console, for the executables beside `darknet` too.
stoker_part(cli SOURCES console.cpp USES stoker_base)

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

add_executable(darknet
  command.cpp detector_flags.cpp device_flags.cpp foreign_flags.cpp inputs.cpp loader_flags.cpp main.cpp replica_flags.cpp
  signals_$<IF:$<BOOL:${WIN32}>,windows,posix>.cpp
  bench.cpp bench_inference.cpp bench_profile.cpp bench_report.cpp
  calc_anchors.cpp
  calibrate.cpp
  check.cpp
  demo.cpp
  export.cpp
  import.cpp
  init.cpp project_flags.cpp
  map.cpp
  partial.cpp
  recall.cpp
  test.cpp test_output.cpp
  selftest.cpp
  train.cpp
  valid.cpp
  version.cpp)
target_include_directories(darknet PRIVATE "${PROJECT_SOURCE_DIR}/src")
target_link_libraries(darknet PRIVATE stoker_train stoker_detect stoker_import stoker_live stoker_project stoker_cuda stoker_cli
  cli11_headers json_headers process_start)
foreach(module stoker_video stoker_window)
  if(TARGET ${module})
    add_dependencies(darknet ${module})
  endif()
endforeach()

set_property(SOURCE device_flags.cpp PROPERTY COMPILE_DEFINITIONS STOKER_HAS_GPU=$<BOOL:${STOKER_HAS_GPU}>)

set(label_formats "Darknet")
if(STOKER_HAS_JSON)
  string(APPEND label_formats ", COCO JSON")
endif()
if(STOKER_HAS_XML)
  string(APPEND label_formats ", Pascal VOC XML")
endif()
if(STOKER_HAS_YAML)
  string(APPEND label_formats ", data.yaml")
endif()
set_property(SOURCE version.cpp PROPERTY COMPILE_DEFINITIONS
  "STOKER_VERSION=\"${PROJECT_VERSION}\"" "STOKER_LABEL_FORMATS=\"${label_formats}\"")
