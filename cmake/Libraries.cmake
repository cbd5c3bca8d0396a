# The shared libraries and the Python module. They are linked from the same static parts as the executable.

stoker_switch(LIBSO "Build the shared libraries libdarknet and libstoker")
set(libso_possible ON)
stoker_settle(LIBSO libso_possible "")

option(STOKER_PYTHON "Build the Python package, with the nanobind that Python_EXECUTABLE has" OFF)

# For a target that is loaded into another program. It shows only what the exports.map of its folder names, so
# that several of ours, and another copy of any library, can be in one process. It is never unloaded, as OpenMP's
# threads end some time after the last call. More parts may follow the target.
function(stoker_guest target)
  target_sources(${target} PRIVATE "${PROJECT_SOURCE_DIR}/src/embed/guest.cpp")
  target_include_directories(${target} PRIVATE "${PROJECT_SOURCE_DIR}/src")
  target_link_libraries(${target} PRIVATE ${ARGN} stoker_embed stoker_detect stoker_cuda)
  set_target_properties(${target} PROPERTIES CXX_VISIBILITY_PRESET hidden INSTALL_RPATH_USE_LINK_PATH ON)
  if(UNIX AND NOT APPLE)
    set(exports "${CMAKE_CURRENT_SOURCE_DIR}/exports.map")
    target_link_options(${target} PRIVATE
      "LINKER:--version-script=${exports}" LINKER:--exclude-libs,ALL LINKER:-Bsymbolic LINKER:-z,nodelete)
    set_target_properties(${target} PROPERTIES LINK_DEPENDS "${exports}")
  endif()
endfunction()

# The target lib<name>: lib<name>.so or <name>.dll, beside the executable. It is Stoker::<name> once installed.
function(stoker_shared_library name)
  cmake_parse_arguments(PARSE_ARGV 1 ARG "" "" "SOURCES")
  add_library(lib${name} SHARED ${ARG_SOURCES})
  stoker_guest(lib${name})
  target_include_directories(lib${name} INTERFACE "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>")
  set_target_properties(lib${name} PROPERTIES
    OUTPUT_NAME ${name} EXPORT_NAME ${name} PDB_NAME lib${name} DEFINE_SYMBOL STOKER_BUILDING_LIBRARY
    LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")
  if(WIN32)
    set_target_properties(lib${name} PROPERTIES PREFIX "")
  endif()
  if(MSVC)  # darknet.exe and darknet.dll would share darknet.ilk.
    target_link_options(lib${name} PRIVATE /INCREMENTAL:NO)
  elseif(CMAKE_SYSTEM_NAME STREQUAL "Linux" AND NOT STOKER_SANITIZE)
    target_link_options(lib${name} PRIVATE LINKER:--no-undefined)
  endif()
endfunction()
