# So that a new layer needs only its file and its row in layer_table.cpp.
file(GLOB kinds CONFIGURE_DEPENDS layers/*.cpp heads/*.cpp)
stoker_part(model
  SOURCES calibration_file.cpp quantization.cpp
          emitter.cpp head_layers.cpp layer_table.cpp layer_tools.cpp model.cpp onnx_export.cpp onnx_writer.cpp parameters.cpp program.cpp
          program_text.cpp refit.cpp shapes.cpp training_keys.cpp weights_file.cpp ${kinds}
  USES stoker_config stoker_math
  PRIVATE stoker_onnx json_headers)
