if(STOKER_HAS_OPENMP)
  set(openmp OpenMP::OpenMP_CXX)
else()
  # `omp simd` needs no run-time library.
  add_library(openmp_simd INTERFACE)
  target_compile_options(openmp_simd INTERFACE
    "$<$<NOT:$<BOOL:${MSVC}>>:-fopenmp-simd;-Wno-unknown-pragmas>")
  set(openmp openmp_simd)
endif()

stoker_part(backend
  SOURCES case_run.cpp convolution_rows.cpp loss_rows.cpp operation_table.cpp user_cache.cpp
          chain_rows.cpp
          gpu_training_rows.cpp paint_rows.cpp
          cpu/attender.cpp cpu/backward_sweep.cpp cpu/bands.cpp cpu/channel_map.cpp cpu/cpu_backend.cpp
          cpu/delta_sums.cpp cpu/depthwise_backward.cpp cpu/depthwise_convolver.cpp cpu/direct_convolver.cpp
          cpu/direct_kernel_delta.cpp cpu/fused_convolution.cpp cpu/normalizer.cpp cpu/own_convolution.cpp
          cpu/piece_moments.cpp cpu/pointwise_backward.cpp cpu/stencil_rows.cpp cpu/thread_pool.cpp cpu/tiles.cpp
          cpu/banded_chain.cpp cpu/chain_layout.cpp cpu/link.cpp cpu/winograd_inference.cpp
          cpu/crew.cpp cpu/widened_convolution.cpp cpu/window_axis.cpp
          cpu/winograd_convolver.cpp cpu/winograd_kernel_delta.cpp
          integer_table.cpp cpu/cpu_integers.cpp cpu/integer_convolution.cpp cpu/integer_depthwise.cpp
          cpu/integer_direct.cpp cpu/integer_winograd.cpp reference/reference_integers.cpp
          agreement.cpp inference_rows.cpp
          reference/reference_attention.cpp reference/reference_backend.cpp reference/reference_convolution.cpp
          reference/reference_painter.cpp
  USES stoker_math
  PRIVATE ${openmp})
target_compile_definitions(stoker_backend PRIVATE
  STOKER_HAS_AVX=$<BOOL:${STOKER_HAS_AVX}> STOKER_HAS_OPENMP=$<BOOL:${STOKER_HAS_OPENMP}>)

set_source_files_properties(reference/reference_painter.cpp PROPERTIES
  COMPILE_OPTIONS $<$<CXX_COMPILER_ID:GNU,Clang>:-ffp-contract=off>)

# A CPU is checked again before its first use by another build.
stoker_source_hash(build SETTINGS ${CMAKE_CXX_COMPILER_ID} ${CMAKE_CXX_COMPILER_VERSION}
                   GLOBS cpu/*.cpp cpu/*.h cpu/kernels/*)
set_source_files_properties(cpu/cpu_backend.cpp PROPERTIES COMPILE_DEFINITIONS "STOKER_CPU_BUILD=\"${build}\"")

if(STOKER_HAS_ONEDNN)
  target_sources(stoker_backend PRIVATE cpu/onednn_convolution.cpp cpu/onednn_inference.cpp cpu/onednn_integers.cpp)
  target_link_libraries(stoker_backend PRIVATE onednn)
else()
  target_sources(stoker_backend PRIVATE cpu/no_onednn.cpp)
endif()

if(CMAKE_CXX_COMPILER_ID STREQUAL "MSVC")
  # A debug build inlines nothing, so it would share functions between the instruction sets. It does without
  # /arch, which MSVC's intrinsics do not need.
  set(avx2_flags $<$<NOT:$<CONFIG:Debug>>:/arch:AVX2>)
  set(avx512_flags $<$<NOT:$<CONFIG:Debug>>:/arch:AVX512>)
  set(avx2_vnni_flags ${avx2_flags})
  set(avx512_vnni_flags ${avx512_flags})
  set(kernel_flags /fp:contract)
else()
  # Left to itself GCC also vectorises the address arithmetic of a product, which slows it.
  set(avx2_flags -mavx2 -mfma -fno-tree-slp-vectorize)
  set(avx512_flags -mavx512f -mavx512bw -mavx512dq -mavx512vl -mfma -mprefer-vector-width=512
      -fno-tree-slp-vectorize)
  set(avx2_vnni_flags ${avx2_flags} -mavxvnni)
  set(avx512_vnni_flags ${avx512_flags} -mavx512vnni)
  set(kernel_flags -O3 -fopenmp-simd -fno-math-errno -fno-trapping-math -ffp-contract=fast)
  if(MSVC)  # clang-cl
    foreach(flags avx2_flags avx512_flags avx2_vnni_flags avx512_vnni_flags kernel_flags)
      list(TRANSFORM ${flags} PREPEND /clang:)
    endforeach()
  elseif(MINGW AND STOKER_HAS_AVX AND CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
    # On Windows GCC spills AVX registers as if the stack were aligned for them, and it is not.
    list(APPEND kernel_flags -Wa,-muse-unaligned-vector-move)
  endif()
endif()

# The same kernels, once for each instruction set, each in a namespace of its own.
function(add_kernels level lanes)
  add_library(kernels_${level} OBJECT
    cpu/kernels/element.cpp cpu/kernels/exponential.cpp cpu/kernels/gate.cpp cpu/kernels/normalize.cpp
    cpu/kernels/link_product.cpp cpu/kernels/link_stencil.cpp cpu/kernels/link_tiles.cpp
    cpu/kernels/product.cpp cpu/kernels/spatial.cpp cpu/kernels/stencil.cpp cpu/kernels/winograd.cpp)
  target_include_directories(kernels_${level} PRIVATE "${PROJECT_SOURCE_DIR}/include" "${PROJECT_SOURCE_DIR}/src")
  target_compile_definitions(kernels_${level} PRIVATE STOKER_LEVEL=${level} STOKER_LANES=${lanes})
  target_compile_options(kernels_${level} PRIVATE ${kernel_flags} ${${level}_flags})
  target_sources(stoker_backend PRIVATE $<TARGET_OBJECTS:kernels_${level}>)
endfunction()

add_kernels(baseline 4)
if(STOKER_HAS_AVX)
  add_kernels(avx2 8)
  add_kernels(avx512 16)
endif()

# Those of INT8 have sets of their own.
function(add_integer_kernels level lanes vnni)
  add_library(integer_kernels_${level} OBJECT
    cpu/kernels/integer_element.cpp cpu/kernels/integer_product.cpp cpu/kernels/integer_transforms.cpp)
  target_include_directories(integer_kernels_${level} PRIVATE "${PROJECT_SOURCE_DIR}/include" "${PROJECT_SOURCE_DIR}/src")
  target_compile_definitions(integer_kernels_${level} PRIVATE STOKER_LEVEL=${level} STOKER_LANES=${lanes} STOKER_VNNI=${vnni})
  target_compile_options(integer_kernels_${level} PRIVATE ${kernel_flags} ${${level}_flags})
  target_sources(stoker_backend PRIVATE $<TARGET_OBJECTS:integer_kernels_${level}>)
endfunction()

add_integer_kernels(baseline 4 0)
if(STOKER_HAS_AVX)
  add_integer_kernels(avx2 8 0)
  add_integer_kernels(avx2_vnni 8 1)
  add_integer_kernels(avx512_vnni 16 1)
endif()

if(STOKER_HAS_GPU)
  add_subdirectory(cuda)
else()
  stoker_part(cuda SOURCES no_cuda.cpp USES stoker_backend)
endif()
