# Each of Darknet's Makefile switches reaches CMake or is refused. Takes MAKE and ROOT, and builds nothing.

function(expect setting status text)
  execute_process(COMMAND "${CMAKE_COMMAND}" -E env --unset=MAKEFLAGS --unset=CXX --unset=CXXFLAGS
                          "${MAKE}" --dry-run -C "${ROOT}" ${setting}
                  RESULT_VARIABLE result OUTPUT_VARIABLE output ERROR_VARIABLE output)
  if(NOT result EQUAL status OR NOT output MATCHES "${text}")
    message(SEND_ERROR "make ${setting} gave ${result}, and not ${status} with '${text}':\n${output}")
  endif()
endfunction()

foreach(name GPU OPENCV AVX OPENMP LIBSO)
  expect(${name}=1 0 -DSTOKER_${name}=ON)
endforeach()
expect(LIBSO=0 0 -DSTOKER_LIBSO=OFF)
expect(CUDNN_HALF=1 0 -DSTOKER_GPU=ON)
expect("GPU=1;CUDNN=0" 0 "CUDNN=0 has no effect")
expect(DEBUG=1 0 -DCMAKE_BUILD_TYPE=Debug)
expect("USE_CPP=1;ZED_CAMERA=0;CC=clang;CXX=clang++" 0 -DCMAKE_BUILD_TYPE=Release)
expect(LIBSO=yes 2 "not understood")
expect(ZED_CAMERA=1 2 "no support for ZED")
expect(ZED_CAMERA_v2_8=1 2 "no support for ZED")
expect(ARCH=-arch=sm_86 2 CMAKE_CUDA_ARCHITECTURES)
expect(CPP=clang++ 2 "as CXX")
expect(OPTS=-O2 2 "as CXXFLAGS")
