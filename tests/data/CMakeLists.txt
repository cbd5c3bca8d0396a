set(sources allocation_test.cpp augment_test.cpp boxes_test.cpp cache_test.cpp dataset_test.cpp
  diagnosis_test.cpp disk_cache_test.cpp eval_input_test.cpp loader_bench_test.cpp loader_test.cpp
  order_test.cpp plan_test.cpp view_test.cpp)
# Only libjpeg says that pixels are lost.
if(STOKER_HAS_JPEG)
  list(APPEND sources cut_jpeg_test.cpp)
endif()
if(UNIX)
  list(APPEND sources posix_test.cpp)
endif()
stoker_tests(data SOURCES ${sources} HELPERS samples.cpp USES stoker_data)
