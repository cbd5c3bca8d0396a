stoker_tests(model SOURCES refit_test.cpp weights_test.cpp USES stoker_model)
