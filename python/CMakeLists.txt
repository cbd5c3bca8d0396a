# The package `stoker`. pip builds it through pyproject.toml. With -DSTOKER_PYTHON=ON an ordinary build leaves it in
# the folder python/ of the build, for PYTHONPATH.

find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
set(STOKER_PYTHON_PROGRAM "${Python_EXECUTABLE}" PARENT_SCOPE)
execute_process(COMMAND "${Python_EXECUTABLE}" -m nanobind --cmake_dir
                OUTPUT_VARIABLE nanobind_cmake OUTPUT_STRIP_TRAILING_WHITESPACE RESULT_VARIABLE status)
if(NOT status EQUAL 0)
  message(FATAL_ERROR "${Python_EXECUTABLE} has no nanobind. Run `pip install nanobind`, or set Python_EXECUTABLE.")
endif()
# pip puts nanobind in a new folder for each build. ccache knows a copy at one place again.
file(TO_CMAKE_PATH "${nanobind_cmake}" nanobind_cmake)
get_filename_component(nanobind_folder "${nanobind_cmake}" DIRECTORY)
file(COPY "${nanobind_folder}/" DESTINATION "${PROJECT_BINARY_DIR}/nanobind")
find_package(nanobind 3.1 CONFIG REQUIRED PATHS "${PROJECT_BINARY_DIR}/nanobind/cmake" NO_DEFAULT_PATH)

nanobind_add_module(_core NB_SUPPRESS_WARNINGS PROTECT_STACK
  native/arrays.cpp native/calls.cpp native/module.cpp native/runs.cpp)
# nanobind's own sources are not held to our warnings.
target_compile_options(nanobind-static-ps PRIVATE $<IF:$<BOOL:${MSVC}>,/w,-w>)
stoker_guest(_core stoker_project stoker_train)
target_compile_definitions(_core PRIVATE "STOKER_VERSION=\"${PROJECT_VERSION}\"")
set_target_properties(_core PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}/stoker$<0:>")

if(NOT SKBUILD)
  file(GLOB sources CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" stoker/*.py)
  foreach(source ${sources})
    configure_file(${source} ${source} COPYONLY)
  endforeach()
  return()
endif()

# The wheel also brings the command, which looks for its modules in ../lib/stoker, or on Windows beside itself.
install(TARGETS _core LIBRARY DESTINATION stoker COMPONENT python)
install(TARGETS darknet RUNTIME DESTINATION "${SKBUILD_SCRIPTS_DIR}" COMPONENT python)
set(module_folder "${SKBUILD_DATA_DIR}/lib/stoker")
if(WIN32)
  set(module_folder "${SKBUILD_SCRIPTS_DIR}")
endif()
foreach(module stoker_video stoker_window)
  if(TARGET ${module})
    install(TARGETS ${module} LIBRARY DESTINATION "${module_folder}" COMPONENT python)
  endif()
endforeach()
