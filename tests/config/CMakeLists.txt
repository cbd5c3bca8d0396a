stoker_tests(config SOURCES grammar_test.cpp user_files_test.cpp USES stoker_model)
