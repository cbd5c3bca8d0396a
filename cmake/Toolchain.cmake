# Compiler settings that every target shares.

option(STOKER_TESTS "Build the tests" OFF)
option(STOKER_WERROR "Treat warnings as errors" OFF)
option(STOKER_PRECOMPILE "Precompile the standard headers" OFF)
set(STOKER_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined or thread")

if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")

# On Windows the ccache on the PATH is often Perl's, which may be too old to know MSVC.
if(NOT MSVC)
  find_program(CCACHE_PROGRAM ccache)
endif()
# With relative paths, one clone hits the cache of another, such as the one that pip makes.
if(CCACHE_PROGRAM)
  set(ccache_command "${CCACHE_PROGRAM}")
  if(CMAKE_HOST_UNIX)
    list(PREPEND ccache_command env "CCACHE_BASEDIR=${PROJECT_SOURCE_DIR}")
  endif()
endif()
if(STOKER_PRECOMPILE)
  include(Precompiled)
endif()
if(CCACHE_PROGRAM AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  set(CMAKE_CXX_COMPILER_LAUNCHER ${ccache_command})
endif()

# Designated initializers leave fields at their defaults on purpose.
set(warnings -Wall -Wextra -Wpedantic -Wshadow -Wno-missing-field-initializers)
if(STOKER_WERROR)
  list(APPEND warnings -Werror)
endif()
if(NOT MSVC)
  add_compile_options("$<$<COMPILE_LANG_AND_ID:CXX,GNU,Clang>:${warnings}>")
endif()

if(WIN32)
  add_compile_definitions(NOMINMAX WIN32_LEAN_AND_MEAN)
else()
  # The executable, the shared libraries and the Python module are linked from the same objects. They export only their
  # interfaces, so the compiler may inline as it does for an executable.
  add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:-fPIC;-fno-semantic-interposition>" $<$<COMPILE_LANGUAGE:CUDA>:-Xcompiler=-fPIC>)
endif()
if(MSVC)
  include(Msvc)
endif()

if(STOKER_SANITIZE)
  set(sanitize -fsanitize=${STOKER_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:${sanitize}>")
  # GCC's manual warns that instrumented code trips this one falsely. The plain build keeps it.
  add_compile_options($<$<COMPILE_LANG_AND_ID:CXX,GNU>:-Wno-maybe-uninitialized>)
  add_link_options(${sanitize})
endif()
