add_executable(darknet
  command.cpp device_flags.cpp loader_flags.cpp main.cpp
  bench.cpp bench_report.cpp
  calc_anchors.cpp
  check.cpp
  export.cpp
  init.cpp
  map.cpp
  partial.cpp
  test.cpp
  selftest.cpp
  train.cpp
  version.cpp)
target_include_directories(darknet PRIVATE "${PROJECT_SOURCE_DIR}/src")
target_link_libraries(darknet PRIVATE stoker_train stoker_onnx stoker_project stoker_cuda cli11_headers process_start)
set_source_files_properties(version.cpp PROPERTIES COMPILE_DEFINITIONS "STOKER_VERSION=\"${PROJECT_VERSION}\"")
