stoker_part(config
  SOURCES data_file.cpp net_settings.cpp section_parser.cpp section_reader.cpp
  USES stoker_base)
