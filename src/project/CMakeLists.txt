stoker_part(project
  SOURCES anchors.cpp cfg_editor.cpp custom_cfg.cpp new_files.cpp project.cpp read_back.cpp recipes.cpp shipped.cpp
          source.cpp split.cpp
  USES stoker_check stoker_detect stoker_train)

# Builds cfg/ and data/ into the executable, as arrays: some compilers refuse long strings. The files are named
# one by one because users keep their own in both folders.
set(STOKER_SHIPPED_FILES
  cfg/coco.data cfg/example.cfg cfg/nano.cfg cfg/yolov3.cfg cfg/yolov3-tiny.cfg cfg/yolov4.cfg cfg/yolov4-tiny.cfg
  cfg/yolov4-tiny-3l.cfg cfg/yolov7-tiny.cfg data/coco.names data/voc.names)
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
target_include_directories(stoker_project PRIVATE "${CMAKE_CURRENT_BINARY_DIR}")
