stoker_part(config
  SOURCES data_file.cpp data_folder.cpp set_files.cpp net_settings.cpp section_parser.cpp section_reader.cpp
          shipped.cpp
  USES stoker_base)

stoker_switch(YAML "Read Ultralytics' data.yaml")
if(STOKER_YAML)
  find_package(yaml-cpp 0.7 QUIET)
endif()
stoker_settle(YAML yaml-cpp_FOUND "it needs yaml-cpp 0.7 or later (install libyaml-cpp-dev).")
set(STOKER_HAS_YAML ${STOKER_HAS_YAML} PARENT_SCOPE)
if(STOKER_HAS_YAML)
  target_sources(stoker_config PRIVATE data_yaml.cpp)
  # The target got its namespace in 0.8.
  target_link_libraries(stoker_config PRIVATE $<IF:$<TARGET_EXISTS:yaml-cpp::yaml-cpp>,yaml-cpp::yaml-cpp,yaml-cpp>)
else()
  target_sources(stoker_config PRIVATE no_yaml.cpp)
endif()

# Builds cfg/ and data/ into the executable, as arrays: some compilers refuse long strings. The files are named
# one by one because users keep their own in both folders.
set(STOKER_SHIPPED_FILES
  cfg/coco.data cfg/example.cfg cfg/nano.cfg cfg/stoker-n.cfg cfg/stoker-s.cfg cfg/yolov3.cfg cfg/yolov3-tiny.cfg
  cfg/yolov4.cfg cfg/yolov4-tiny.cfg cfg/yolov4-tiny-3l.cfg cfg/yolov7-tiny.cfg data/coco.names data/voc.names)
set(STOKER_SHIPPED_FILES ${STOKER_SHIPPED_FILES} PARENT_SCOPE)
foreach(file ${STOKER_SHIPPED_FILES})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/${file}")
  file(READ "${PROJECT_SOURCE_DIR}/${file}" bytes HEX)
  string(REGEX REPLACE "(..)" "'\\\\x\\1'," bytes "${bytes}")
  string(MAKE_C_IDENTIFIER "${file}" array)
  string(APPEND arrays "constexpr char ${array}[] = {${bytes}};\n")
  string(APPEND table "    ShippedFile{\"${file}\", {${array}, sizeof ${array}}},\n")
endforeach()
file(CONFIGURE OUTPUT shipped_files.inc CONTENT "@arrays@constexpr std::array kShippedFiles{\n@table@};\n" @ONLY)
target_include_directories(stoker_config PRIVATE "${CMAKE_CURRENT_BINARY_DIR}")
