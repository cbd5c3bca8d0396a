# GCC takes longer over the standard headers than over many of our sources, so a build that shares nothing with others
# through ccache precompiles them: once for the parts, and once for the tests, which are not optimised.

function(stoker_targets_under folder result)
  get_directory_property(targets DIRECTORY "${folder}" BUILDSYSTEM_TARGETS)
  get_directory_property(folders DIRECTORY "${folder}" SUBDIRECTORIES)
  foreach(inner ${folders})
    stoker_targets_under("${inner}" more)
    list(APPEND targets ${more})
  endforeach()
  set(${result} ${targets} PARENT_SCOPE)
endfunction()

function(stoker_share_headers folder)
  cmake_parse_arguments(PARSE_ARGV 1 ARG "" "" "HEADERS;OPTIONS")
  file(CONFIGURE OUTPUT ${folder}_headers.cpp CONTENT "")
  add_library(${folder}_headers OBJECT "${PROJECT_BINARY_DIR}/${folder}_headers.cpp")
  target_precompile_headers(${folder}_headers PRIVATE ${ARG_HEADERS})
  target_link_libraries(${folder}_headers PRIVATE fmt::fmt)
  target_compile_options(${folder}_headers PRIVATE ${ARG_OPTIONS})

  stoker_targets_under("${PROJECT_SOURCE_DIR}" targets)
  foreach(target ${targets})
    get_target_property(type ${target} TYPE)
    get_target_property(place ${target} SOURCE_DIR)
    file(RELATIVE_PATH place "${PROJECT_SOURCE_DIR}" "${place}")
    # These two parts have flags of their own, which a precompiled header would have to share.
    if(type MATCHES "STATIC_LIBRARY|EXECUTABLE" AND place MATCHES "^${folder}" AND NOT place MATCHES "^src/(backend|image)")
      target_precompile_headers(${target} REUSE_FROM ${folder}_headers)
      target_compile_options(${target} PRIVATE ${ARG_OPTIONS})
    endif()
  endforeach()
endfunction()

function(stoker_precompile)
  set(headers algorithm array chrono cmath filesystem fmt/core.h functional future map memory numeric optional set span
      unordered_map variant vector)
  list(TRANSFORM headers REPLACE "(.+)" "<\\1>")
  stoker_share_headers(src HEADERS ${headers})
  if(STOKER_TESTS)
    stoker_share_headers(tests HEADERS ${headers} OPTIONS -O0)
  endif()
endfunction()

if(CCACHE_PROGRAM AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  # Without this, ccache keeps nothing that uses a precompiled header.
  set(CMAKE_CXX_COMPILER_LAUNCHER env CCACHE_SLOPPINESS=pch_defines,time_macros ${ccache_command})
endif()
cmake_language(DEFER CALL stoker_precompile)
