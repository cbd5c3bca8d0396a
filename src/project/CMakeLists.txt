stoker_part(project
  SOURCES anchors.cpp basis.cpp cfg_editor.cpp choice.cpp custom_cfg.cpp export.cpp neck.cpp new_files.cpp project.cpp
          read_back.cpp recipes.cpp regularization.cpp results.cpp run_folder.cpp set_facts.cpp source.cpp split.cpp
          template.cpp train_folder.cpp
  USES stoker_check stoker_detect stoker_train
  PRIVATE stoker_import)
