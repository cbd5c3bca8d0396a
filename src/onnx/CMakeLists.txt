stoker_part(onnx SOURCES activation.cpp graph.cpp reader.cpp USES stoker_base PRIVATE protozero_headers)
set_source_files_properties(graph.cpp PROPERTIES COMPILE_DEFINITIONS "STOKER_VERSION=\"${PROJECT_VERSION}\"")
