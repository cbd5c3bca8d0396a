# The host code and the kernels are separate object libraries, so that the tests can link the very same
# host objects to a stand-in for the device.

set(cuda_includes "${PROJECT_SOURCE_DIR}/include" "${PROJECT_SOURCE_DIR}/src")

add_library(stoker_cuda_kernels OBJECT
  kernels/candidates.cu kernels/layer_ending.cu kernels/tiled_convolution.cu
  kernels/aligned_loss.cu kernels/attention.cu kernels/elementwise.cu kernels/gate.cu kernels/normalization.cu
  kernels/optimizer.cu kernels/padding.cu kernels/paint.cu kernels/pooling.cu kernels/reorg.cu kernels/slot_loss.cu)
target_include_directories(stoker_cuda_kernels PRIVATE ${cuda_includes})
target_compile_options(stoker_cuda_kernels PRIVATE
  -Wno-deprecated-gpu-targets $<$<BOOL:${STOKER_WERROR}>:-Werror=all-warnings>)
if(STOKER_WERROR)
  # A kernel that keeps values in local memory is slow, and no test would notice.
  target_compile_options(stoker_cuda_kernels PRIVATE -Xptxas=--warn-on-spills,--warn-on-local-memory-usage)
endif()
# With exactly rounded divisions, mish and swish would be bound by arithmetic and not by memory.
set_source_files_properties(kernels/layer_ending.cu kernels/normalization.cu kernels/tiled_convolution.cu
  PROPERTIES COMPILE_OPTIONS -prec-div=false)
# Without fused multiply-adds, a sample has the same bytes as on the host.
set_source_files_properties(kernels/paint.cu PROPERTIES COMPILE_OPTIONS -fmad=false)

add_library(stoker_cuda_host OBJECT
  compiled_plans.cpp descriptions.cpp fused_layer.cpp inference_operations.cpp layer_graph.cpp packed_weights.cpp
  architectures.cpp convolutions.cpp cuda_backend.cpp cudnn_api.cpp engines.cpp gpu.cpp graph.cpp nvml.cpp
  plan_cache.cpp status.cpp streams.cpp
  contests.cpp timing.cpp training_operations.cpp)
target_include_directories(stoker_cuda_host PUBLIC ${cuda_includes})
target_link_libraries(stoker_cuda_host PUBLIC stoker_backend cuda_headers)

# A GPU is checked again after any change to the code that runs on it, or to its compiler.
stoker_source_hash(build SETTINGS ${CMAKE_CUDA_COMPILER_VERSION} ${CMAKE_CUDA_ARCHITECTURES} "${CMAKE_CUDA_FLAGS}"
                   GLOBS *.cpp *.h kernels/*)
set_source_files_properties(cuda_backend.cpp PROPERTIES COMPILE_DEFINITIONS "STOKER_CUDA_BUILD=\"${build}\"")

# The runtime is linked statically and loads the driver itself, so the executable needs no NVIDIA library.
add_library(stoker_cuda STATIC
  compiled_architectures.cpp shared_library.cpp
  $<TARGET_OBJECTS:stoker_cuda_host> $<TARGET_OBJECTS:stoker_cuda_kernels>)
string(REPLACE ";" "," architectures "${CMAKE_CUDA_ARCHITECTURES}")
set_source_files_properties(compiled_architectures.cpp PROPERTIES
  COMPILE_DEFINITIONS "STOKER_CUDA_ARCHITECTURES=\"${architectures}\"")
target_include_directories(stoker_cuda PRIVATE ${cuda_includes})
target_compile_definitions(stoker_cuda PRIVATE "STOKER_CUDNN_LIBRARY=\"${CUDNN_LIBRARY}\"")
target_link_libraries(stoker_cuda PUBLIC stoker_backend
  PRIVATE "${CUDART_STATIC_LIBRARY}" ${CMAKE_DL_LIBS} $<$<PLATFORM_ID:Linux>:rt>)
if(MSVC)
  # The CUDA runtime asks for the static C library, and works as well with the DLL that all else uses.
  target_link_options(stoker_cuda INTERFACE /NODEFAULTLIB:LIBCMT)
endif()

string(REGEX MATCH "^[0-9]+" cuda_major "${CMAKE_CUDA_COMPILER_VERSION}")
set(nvjpeg_library nullptr)
if(STOKER_HAS_NVJPEG)
  target_sources(stoker_cuda_host PRIVATE nvjpeg_decoder.cpp)
  # For this file alone, as a Python package's folder may hold the headers of another toolkit.
  set_source_files_properties(nvjpeg_decoder.cpp PROPERTIES INCLUDE_DIRECTORIES "${NVJPEG_INCLUDE_DIR}")
  set(nvjpeg_library "\"${NVJPEG_LIBRARY}\"")
else()
  target_sources(stoker_cuda_host PRIVATE no_nvjpeg.cpp)
endif()
set_source_files_properties(shared_library.cpp PROPERTIES
  COMPILE_DEFINITIONS "STOKER_NVJPEG_LIBRARY=${nvjpeg_library};STOKER_CUDA_MAJOR=\"${cuda_major}\"")

add_subdirectory(averaging)
