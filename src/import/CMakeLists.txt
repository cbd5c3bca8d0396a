stoker_part(import
  SOURCES
    import.cpp network_builder.cpp
  USES stoker_detect stoker_onnx
  PRIVATE json_headers)

target_sources(stoker_import PRIVATE onnx/importer.cpp)
