set(sources advice_test.cpp anchors_test.cpp faithful_test.cpp init_test.cpp regularization_test.cpp
  train_folder_test.cpp)
if(STOKER_HAS_OPENCV_DNN)
  list(APPEND sources opencv_test.cpp)
  set(reader_source ../cli/opencv_reader.cpp)
  set(second_reader opencv_with_dnn)
endif()
stoker_tests(project SOURCES ${sources} HELPERS made_up_set.cpp pictures.cpp ${reader_source}
  USES darknet_process stoker_project stoker_import stoker_detect stoker_cuda ${second_reader})
foreach(format JSON XML YAML)
  target_compile_definitions(project_tests PRIVATE STOKER_READS_${format}=$<BOOL:${STOKER_HAS_${format}}>)
endforeach()

add_test(NAME project.install COMMAND "${CMAKE_COMMAND}" "-DBUILD=${PROJECT_BINARY_DIR}" "-DCONFIG=$<CONFIG>"
  "-DSUFFIX=${CMAKE_EXECUTABLE_SUFFIX}" "-DEMULATOR=${CMAKE_CROSSCOMPILING_EMULATOR}"
  "-DSCRATCH=${CMAKE_CURRENT_BINARY_DIR}/install" -P "${CMAKE_CURRENT_SOURCE_DIR}/install.cmake")
set_tests_properties(project.install PROPERTIES LABELS project)
