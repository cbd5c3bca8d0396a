stoker_part(onnx SOURCES export.cpp graph.cpp heads.cpp USES stoker_model PRIVATE protozero_headers)
set_source_files_properties(graph.cpp PROPERTIES COMPILE_DEFINITIONS "STOKER_VERSION=\"${PROJECT_VERSION}\"")
