# One doctest executable for each part, <part>_tests, and one ctest entry for each of its files.

set(STOKER_SHARED_DIR "${PROJECT_SOURCE_DIR}/../shared" CACHE PATH "Golden values, models and data sets")

# The ending of the files that only one kind of system compiles.
if(WIN32)
  set(system windows)
else()
  set(system posix)
endif()

add_library(test_support STATIC support/main.cpp support/support.cpp)
target_include_directories(test_support PUBLIC . "${PROJECT_SOURCE_DIR}/src")
target_link_libraries(test_support PUBLIC stoker_base doctest_headers process_start)
target_compile_definitions(test_support PUBLIC DOCTEST_CONFIG_SUPER_FAST_ASSERTS)
set_source_files_properties(support/support.cpp PROPERTIES COMPILE_DEFINITIONS
  "STOKER_SOURCE_DIR=\"${PROJECT_SOURCE_DIR}\";STOKER_SHARED_DIR=\"${STOKER_SHARED_DIR}\"")

set(also_in_bf16 cli.learning train.recipe)

# The automatic precision differs between CPUs, so each entry names its own.
function(stoker_test_entry name part source precision labels)
  add_test(NAME ${name} COMMAND ${part}_tests "--source-file=*/${source},*\\${source}")
  set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77 LABELS "${part};${labels}"
    ENVIRONMENT "STOKER_CPU_PRECISION=${precision};STOKER_CACHE=${PROJECT_BINARY_DIR}/test-cache")
endfunction()

# SOURCES hold test cases; HELPERS hold none. The tests carry the part's name, and LABELS, as labels.
function(stoker_tests part)
  cmake_parse_arguments(PARSE_ARGV 1 ARG "" "" "SOURCES;HELPERS;USES;LABELS")
  add_executable(${part}_tests ${ARG_SOURCES} ${ARG_HELPERS})
  target_link_libraries(${part}_tests PRIVATE test_support ${ARG_USES})
  # Tests spend their time in the libraries, and compile much faster like this.
  target_compile_options(${part}_tests PRIVATE $<$<CXX_COMPILER_ID:GNU,Clang>:-O1>)
  foreach(source ${ARG_SOURCES})
    get_filename_component(name ${source} NAME_WE)
    string(REGEX REPLACE "_test$" "" name ${name})
    stoker_test_entry(${part}.${name} ${part} ${source} fp32 "${ARG_LABELS}")
    if("${part}.${name}" IN_LIST also_in_bf16)
      stoker_test_entry(${part}.${name}.bf16 ${part} ${source} bf16 "${ARG_LABELS}")
    endif()
  endforeach()
endfunction()

# For the tests that run the executable, as a user does.
add_library(darknet_process STATIC cli/darknet.cpp cli/darknet_${system}.cpp)
target_link_libraries(darknet_process PUBLIC test_support)
target_compile_definitions(darknet_process PRIVATE "STOKER_EXECUTABLE=\"$<TARGET_FILE:darknet>\"")
add_dependencies(darknet_process darknet)

add_test(NAME private_headers
  COMMAND "${CMAKE_COMMAND}" "-DROOT=${PROJECT_SOURCE_DIR}" -P "${CMAKE_CURRENT_SOURCE_DIR}/private_headers.cmake")

foreach(part base config model math image data backend cuda cluster engine eval import check project onnx monitor live train library cli fuzz)
  if(EXISTS "${CMAKE_CURRENT_SOURCE_DIR}/${part}/CMakeLists.txt")
    add_subdirectory(${part})
  endif()
endforeach()
