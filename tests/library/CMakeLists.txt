# The core, used as another program would use it.

set(sources library_test.cpp)
if(UNIX)
  list(APPEND sources posix_test.cpp)
endif()
stoker_tests(library SOURCES ${sources} USES stoker_train stoker_detect stoker_cuda darknet_process)

# Header-only fmt has a report of its own on standard error.
if(CMAKE_SYSTEM_NAME STREQUAL "Linux" AND CMAKE_NM AND NOT TARGET fmt_headers)
  get_property(parts GLOBAL PROPERTY STOKER_PARTS)
  list(APPEND parts stoker_cuda)
  list(REMOVE_ITEM parts stoker_cli)
  list(TRANSFORM parts REPLACE ".+" "$<TARGET_FILE:\\0>")
  add_test(NAME library.symbols
    COMMAND ${CMAKE_COMMAND} -DNM=${CMAKE_NM} "-DCORE=${parts}" -DCLI=$<TARGET_FILE:stoker_cli>
            -P ${CMAKE_CURRENT_SOURCE_DIR}/symbols.cmake)
  set_tests_properties(library.symbols PROPERTIES LABELS library)
endif()

function(stoker_script_test name script)
  add_test(NAME library.${name} COMMAND ${CMAKE_COMMAND} ${ARGN} -P ${CMAKE_CURRENT_SOURCE_DIR}/${script}.cmake)
  set_tests_properties(library.${name} PROPERTIES LABELS library)
endfunction()

find_program(MAKE_PROGRAM NAMES gmake make)
if(UNIX AND MAKE_PROGRAM)
  stoker_script_test(makefile makefile "-DMAKE=${MAKE_PROGRAM}" "-DROOT=${PROJECT_SOURCE_DIR}")
endif()

# The shared libraries, through their own headers alone.
if(STOKER_HAS_LIBSO)
  stoker_tests(capi SOURCES libstoker_test.cpp USES libstoker $<TARGET_NAME_IF_EXISTS:OpenMP::OpenMP_CXX>)
  stoker_tests(libdarknet SOURCES libdarknet_test.cpp USES libdarknet $<TARGET_NAME_IF_EXISTS:opencv>)
  if(STOKER_HAS_OPENCV)
    set_source_files_properties(libdarknet_test.cpp PROPERTIES COMPILE_DEFINITIONS OPENCV)
  endif()
  # The parts' precompiled header is without OpenMP.
  set_source_files_properties(libstoker_test.cpp PROPERTIES SKIP_PRECOMPILE_HEADERS ON)
endif()
if(STOKER_HAS_LIBSO AND CMAKE_SYSTEM_NAME STREQUAL "Linux" AND NOT STOKER_SANITIZE)
  set(headers "${PROJECT_SOURCE_DIR}/include")
  stoker_script_test(libstoker_exports exports -DNM=${CMAKE_NM} -DLIBRARY=$<TARGET_FILE:libstoker> -DMACRO=STOKER_API
                     "-DHEADERS=${headers}/stoker.h")
  stoker_script_test(libdarknet_exports exports -DNM=${CMAKE_NM} -DLIBRARY=$<TARGET_FILE:libdarknet> -DMACRO=LIB_API
                     "-DHEADERS=${headers}/darknet.h$<SEMICOLON>${headers}/yolo_v2_class.hpp")
  stoker_script_test(installed installed "-DBUILD=${PROJECT_BINARY_DIR}" -DCONFIG=$<CONFIG>
                     "-DLIBDIR=${CMAKE_INSTALL_LIBDIR}" "-DSCRATCH=${CMAKE_CURRENT_BINARY_DIR}/installed")
endif()

if(STOKER_PYTHON)
  add_test(NAME library.python COMMAND "${STOKER_PYTHON_PROGRAM}" "${CMAKE_CURRENT_SOURCE_DIR}/python_test.py")
  set_tests_properties(library.python PROPERTIES LABELS library ENVIRONMENT
    "PYTHONPATH=${PROJECT_BINARY_DIR}/python;STOKER_CPU_PRECISION=fp32;STOKER_CACHE=${PROJECT_BINARY_DIR}/test-cache")
endif()
