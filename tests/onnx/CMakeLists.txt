# scripts/check_onnx.py gives the same cases to ONNX Runtime.

stoker_tests(onnx SOURCES export_test.cpp reader_test.cpp USES darknet_process stoker_engine stoker_onnx stoker_train protozero_headers)
