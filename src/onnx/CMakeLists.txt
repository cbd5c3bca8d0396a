add_library(stoker_onnx INTERFACE)
