# The toolchain of `make windows`: MinGW-w64 on Linux, for an executable and libraries that need no DLL but Windows' own.

set(CMAKE_SYSTEM_NAME Windows)
set(CMAKE_SYSTEM_PROCESSOR AMD64)

# Debian's plain name may stand for the compiler without std::thread.
find_program(CMAKE_CXX_COMPILER NAMES x86_64-w64-mingw32-g++-posix x86_64-w64-mingw32-g++)
if(NOT CMAKE_CXX_COMPILER)
  message(FATAL_ERROR "MinGW-w64 was not found. Install g++-mingw-w64-x86-64-posix.")
endif()

# GCC spills AVX registers with aligned moves, to a stack that on Windows it does not align (GCC bug 54412).
set(CMAKE_CXX_FLAGS_INIT "-Wa,-muse-unaligned-vector-move")
set(CMAKE_EXE_LINKER_FLAGS_INIT "-static")
set(CMAKE_SHARED_LINKER_FLAGS_INIT "-static")
# CMake would pick the DLL.
execute_process(COMMAND "${CMAKE_CXX_COMPILER}" -print-file-name=libgomp.a
                OUTPUT_VARIABLE static_openmp OUTPUT_STRIP_TRAILING_WHITESPACE)
set(OpenMP_gomp_LIBRARY "${static_openmp}" CACHE FILEPATH "OpenMP's run-time library" FORCE)

# The host's header-only libraries suit any system, but its other headers must stay out of sight.
set(host_headers "${CMAKE_BINARY_DIR}/host-headers")
file(MAKE_DIRECTORY "${host_headers}/include")
foreach(library CLI doctest fmt nlohmann protozero rapidjson stb)
  if(EXISTS "/usr/include/${library}")
    file(CREATE_LINK "/usr/include/${library}" "${host_headers}/include/${library}" SYMBOLIC)
  endif()
endforeach()

list(APPEND CMAKE_FIND_ROOT_PATH "${host_headers}" /usr/x86_64-w64-mingw32)
set(CMAKE_INCLUDE_PATH /include)
set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)
set(CMAKE_FIND_ROOT_PATH_MODE_INCLUDE ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_LIBRARY ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_PACKAGE ONLY)

# ctest starts the tests with it.
set(CMAKE_CROSSCOMPILING_EMULATOR wine)
