stoker_tests(base SOURCES container_limits_test.cpp files_test.cpp text_test.cpp)
