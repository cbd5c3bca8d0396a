stoker_part(import
  SOURCES
    import.cpp network_builder.cpp
  USES stoker_detect stoker_onnx
  PRIVATE json_headers)

target_sources(stoker_import PRIVATE
  batch_statistics.cpp generated_picture.cpp
  onnx/arithmetic_operators.cpp onnx/cfg_writer.cpp onnx/head_finder.cpp onnx/importer.cpp onnx/layer_operators.cpp
  onnx/metadata.cpp onnx/movement_operators.cpp onnx/operators.cpp onnx/plan.cpp onnx/recognition.cpp onnx/tracer.cpp)

# For a detector with 80 classes and no names.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/data/coco.names")
file(READ "${PROJECT_SOURCE_DIR}/data/coco.names" names)
file(CONFIGURE OUTPUT coco_names.inc CONTENT "R\"(@names@)\"\n" @ONLY)
target_include_directories(stoker_import PRIVATE "${CMAKE_CURRENT_BINARY_DIR}")
