stoker_tests(train SOURCES memory_fit_test.cpp schedule_test.cpp USES stoker_train)
