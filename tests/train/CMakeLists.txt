set(sources detect_test.cpp earlier_run_test.cpp endings_test.cpp group_test.cpp memory_fit_test.cpp recipe_test.cpp replicas_test.cpp resume_test.cpp schedule_test.cpp)
list(APPEND sources ${system}_test.cpp)
if(STOKER_HAS_MPI AND UNIX)
  list(APPEND sources mpi_test.cpp)
  set_source_files_properties(mpi_test.cpp PROPERTIES COMPILE_DEFINITIONS "STOKER_MPIEXEC=\"${MPIEXEC_EXECUTABLE}\"")
endif()
stoker_tests(train SOURCES ${sources} USES stoker_train stoker_cuda darknet_process)
# The longest goes first, so that it does not finish alone.
set_tests_properties(train.resume PROPERTIES COST 100)

add_executable(simulate_scaling EXCLUDE_FROM_ALL simulate_scaling.cpp)
target_include_directories(simulate_scaling PRIVATE .. "${PROJECT_SOURCE_DIR}/src")
target_link_libraries(simulate_scaling PRIVATE stoker_train stoker_cuda stoker_cli)
