stoker_part(onnx SOURCES activation.cpp graph.cpp picture.cpp reader.cpp selection.cpp
  USES stoker_base PRIVATE protozero_headers)
set_source_files_properties(graph.cpp PROPERTIES COMPILE_DEFINITIONS "STOKER_VERSION=\"${PROJECT_VERSION}\"")
