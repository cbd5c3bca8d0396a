stoker_tests(import SOURCES onnx_test.cpp USES stoker_import stoker_cuda)
