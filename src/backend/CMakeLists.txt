if(STOKER_HAS_OPENMP)
  set(openmp OpenMP::OpenMP_CXX)
else()
  # `omp simd` needs no run-time library.
  add_library(openmp_simd INTERFACE)
  target_compile_options(openmp_simd INTERFACE -fopenmp-simd -Wno-unknown-pragmas)
  set(openmp openmp_simd)
endif()

stoker_part(backend
  SOURCES case_run.cpp head_loss.cpp operation_table.cpp user_cache.cpp
          cpu/cpu_backend.cpp cpu/fused_convolution.cpp cpu/normalizer.cpp cpu/team.cpp
          cpu/widened_convolution.cpp cpu/winograd_convolution.cpp
          reference/reference_backend.cpp reference/reference_convolution.cpp
  USES stoker_base
  PRIVATE ${openmp})
target_compile_definitions(stoker_backend PRIVATE
  STOKER_HAS_AVX=$<BOOL:${STOKER_HAS_AVX}> STOKER_HAS_OPENMP=$<BOOL:${STOKER_HAS_OPENMP}>)

if(STOKER_HAS_ONEDNN)
  target_sources(stoker_backend PRIVATE cpu/onednn_convolution.cpp)
  target_link_libraries(stoker_backend PRIVATE onednn)
else()
  target_sources(stoker_backend PRIVATE cpu/no_onednn.cpp)
endif()

# The same kernels, once for each instruction set, each in a namespace of its own.
function(add_kernels level)
  add_library(kernels_${level} OBJECT
    cpu/kernels/element.cpp cpu/kernels/gate.cpp cpu/kernels/inference.cpp cpu/kernels/normalize.cpp
    cpu/kernels/spatial.cpp cpu/kernels/winograd.cpp)
  target_include_directories(kernels_${level} PRIVATE "${PROJECT_SOURCE_DIR}/include" "${PROJECT_SOURCE_DIR}/src")
  target_compile_definitions(kernels_${level} PRIVATE STOKER_LEVEL=${level})
  target_compile_options(kernels_${level} PRIVATE
    -O3 -fopenmp-simd -fno-math-errno -fno-trapping-math -ffp-contract=fast ${ARGN})
  target_sources(stoker_backend PRIVATE $<TARGET_OBJECTS:kernels_${level}>)
endfunction()

add_kernels(baseline)
if(STOKER_HAS_AVX)
  add_kernels(avx2 -mavx2 -mfma)
  add_kernels(avx512 -mavx512f -mavx512bw -mavx512dq -mavx512vl -mfma -mprefer-vector-width=512)
endif()

if(STOKER_HAS_GPU)
  add_subdirectory(cuda)
else()
  stoker_part(cuda SOURCES no_cuda.cpp USES stoker_backend)
endif()
