stoker_tests(model SOURCES weights_test.cpp USES stoker_model)
