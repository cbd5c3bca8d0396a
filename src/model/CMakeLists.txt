stoker_part(model
  SOURCES layer_readers.cpp model.cpp parameters.cpp shapes.cpp weights_file.cpp yolo_reader.cpp
  USES stoker_config)
