stoker_tests(math SOURCES dense_loss_test.cpp scalars_test.cpp yolo_loss_test.cpp USES stoker_model stoker_backend)
