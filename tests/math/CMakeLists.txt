stoker_tests(math SOURCES aligned_loss_test.cpp dense_loss_test.cpp scalars_test.cpp yolo_loss_test.cpp USES stoker_model stoker_backend)
