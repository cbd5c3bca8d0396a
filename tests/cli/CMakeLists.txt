# These tests run the darknet executable, as a user does.

set(sources bench_profile_test.cpp command_test.cpp folders_test.cpp int8_test.cpp learning_test.cpp map_test.cpp outputs_test.cpp train_test.cpp)

# Darknet's golden boxes come from libjpeg's pixels, which stb_image does not reproduce.
if(STOKER_HAS_JPEG OR STOKER_HAS_OPENCV)
  list(APPEND sources test_test.cpp)
endif()

if(STOKER_HAS_VIDEO)
  list(APPEND sources demo_test.cpp)
endif()

if(STOKER_HAS_OPENCV_DNN)
  list(APPEND sources opencv_reader_test.cpp)
  set(reader_source opencv_reader.cpp)
  set(second_reader opencv_with_dnn)
endif()

stoker_tests(cli SOURCES ${sources} HELPERS ${reader_source} USES darknet_process json_headers stoker_detect stoker_cuda ${second_reader})
set_property(TEST cli.learning cli.learning.bf16 APPEND PROPERTY LABELS slow)
set_property(SOURCE map_test.cpp PROPERTY COMPILE_DEFINITIONS
  STOKER_HAS_JSON=$<BOOL:${STOKER_HAS_JSON}> STOKER_HAS_XML=$<BOOL:${STOKER_HAS_XML}>)
