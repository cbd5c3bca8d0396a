stoker_part(project
  SOURCES anchors.cpp cfg_editor.cpp custom_cfg.cpp new_files.cpp project.cpp read_back.cpp recipes.cpp
          source.cpp split.cpp
  USES stoker_check stoker_detect stoker_train)
