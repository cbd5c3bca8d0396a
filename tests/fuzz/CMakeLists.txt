# The targets run here over seeded mutations, and under libFuzzer through scripts/fuzz.sh.

option(STOKER_FUZZ "Build the libFuzzer executables; it needs clang" OFF)

set(settings_needs stoker_model)
set(data_needs stoker_data)
set(state_needs stoker_base)
set(state_sources "${PROJECT_SOURCE_DIR}/src/train/state_file.cpp")  # Without the rest of the trainer.
set(import_needs stoker_onnx json_headers)
set(import_sources file_format.cpp safetensors.cpp)  # Without the engine.
list(TRANSFORM import_sources PREPEND "${PROJECT_SOURCE_DIR}/src/import/")
foreach(group settings data state import)
  add_library(fuzz_${group}_targets STATIC ${group}_targets.cpp ${${group}_sources})
  target_include_directories(fuzz_${group}_targets PUBLIC .. "${PROJECT_SOURCE_DIR}/src")
  target_link_libraries(fuzz_${group}_targets PUBLIC ${${group}_needs})
  target_compile_options(fuzz_${group}_targets PRIVATE $<$<CXX_COMPILER_ID:GNU,Clang>:-O1>)
  list(APPEND groups fuzz_${group}_targets)
  if(STOKER_FUZZ)
    add_executable(fuzz_${group} entry.cpp)
    target_compile_definitions(fuzz_${group} PRIVATE STOKER_FUZZ_GROUP=${group}_targets)
    target_link_libraries(fuzz_${group} PRIVATE fuzz_${group}_targets)
    target_link_options(fuzz_${group} PRIVATE -fsanitize=fuzzer)
  endif()
endforeach()

stoker_tests(fuzz SOURCES mutations_test.cpp HELPERS entry.cpp USES ${groups})
target_compile_definitions(fuzz_tests PRIVATE STOKER_FUZZ_GROUP=settings_targets)
