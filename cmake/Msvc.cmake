# What MSVC needs to read the code as GCC and clang do, by itself and as nvcc's host compiler.

if(MSVC_VERSION LESS 1932 OR NOT CMAKE_SIZEOF_VOID_P EQUAL 8)
  message(FATAL_ERROR "Stoker needs the x64 compiler of Visual Studio 2022 17.2 or later. build.ps1 finds it.")
endif()

add_compile_definitions(_CRT_SECURE_NO_WARNINGS _CRT_NONSTDC_NO_WARNINGS _USE_MATH_DEFINES)

set(standard /utf-8 /permissive- /Zc:preprocessor /Zc:__cplusplus /bigobj)
list(JOIN standard "," standard_for_nvcc)
# Off: pragmas for other compilers, and the narrowing of int sizes and float geometry, which .clang-tidy allows too.
set(warnings /W3 /wd4068 /wd4244 /wd4267 /wd4305)
if(STOKER_WERROR)
  list(APPEND warnings /WX)
endif()
# nvcc's 221 objects to the way in which Microsoft defines INFINITY.
add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:${standard};/Zc:inline;${warnings}>"
                    "$<$<COMPILE_LANGUAGE:CUDA>:-Xcompiler=${standard_for_nvcc};-diag-suppress=221>")

# As much stack as a thread has on Linux. It is only reserved.
add_link_options(/STACK:8388608)

# Otherwise nvcc runs vcvars64.bat again for each file, and may get another compiler than the one that was chosen.
if(CMAKE_GENERATOR MATCHES "Ninja")
  string(APPEND CMAKE_CUDA_FLAGS_INIT " --use-local-env")
endif()
