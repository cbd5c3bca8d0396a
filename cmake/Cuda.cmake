# Finds nvcc and cuDNN, and chooses the GPU architectures. CUDNN_ROOT, as a variable of CMake or of the
# environment, names a folder with cuDNN's include/ and lib/.

# Looks beside the toolkit, in the system's folders, and in the nvidia-cudnn package of Python.
function(stoker_find_cudnn toolkit)
  set(roots ${CUDNN_ROOT} $ENV{CUDNN_ROOT} "${toolkit}")
  find_path(CUDNN_INCLUDE_DIR cudnn_graph.h HINTS ${roots} PATH_SUFFIXES include)
  find_program(PYTHON_PROGRAM NAMES python3 python)
  if(NOT CUDNN_INCLUDE_DIR AND PYTHON_PROGRAM)
    execute_process(COMMAND "${PYTHON_PROGRAM}" -c "import nvidia.cudnn as c; print(list(c.__path__)[0])"
                    OUTPUT_VARIABLE package OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
    find_path(CUDNN_INCLUDE_DIR cudnn_graph.h HINTS "${package}" PATH_SUFFIXES include)
  endif()
  if(CUDNN_INCLUDE_DIR)
    find_library(CUDNN_LIBRARY NAMES libcudnn.so.9 cudnn HINTS "${CUDNN_INCLUDE_DIR}/.."
                 PATH_SUFFIXES lib lib64 lib/x64)
  endif()
endfunction()

# Machine code for each generation, and PTX of the newest for those to come.
function(stoker_default_architectures version)
  set(architectures 75-real 80-real 86-real 89-real)
  if(version VERSION_LESS 13)
    list(PREPEND architectures 60-real 70-real)
  endif()
  if(version VERSION_LESS 12.8)
    list(APPEND architectures 90)
  else()
    list(APPEND architectures 90-real 100-real 120)
  endif()
  set(CMAKE_CUDA_ARCHITECTURES "${architectures}" CACHE STRING "GPU architectures to compile for")
endfunction()

stoker_switch(GPU "Compute on NVIDIA GPUs")
set(gpu_missing "nvcc was not found. Install the CUDA Toolkit 12 or 13 and put its bin folder on the PATH.")
if(STOKER_GPU)
  find_program(NVCC_PROGRAM NAMES ${CMAKE_CUDA_COMPILER} $ENV{CUDACXX} nvcc
               PATHS ENV CUDA_PATH ENV CUDA_HOME /usr/local/cuda PATH_SUFFIXES bin)
endif()

if(STOKER_GPU AND NVCC_PROGRAM)
  execute_process(COMMAND "${NVCC_PROGRAM}" --version OUTPUT_VARIABLE nvcc_banner ERROR_QUIET)
  string(REGEX MATCH "release ([0-9]+\\.[0-9]+)" nvcc_banner "${nvcc_banner}")
  set(nvcc_version "${CMAKE_MATCH_1}")
  get_filename_component(toolkit "${NVCC_PROGRAM}" REALPATH)
  get_filename_component(toolkit "${toolkit}/../.." ABSOLUTE)
  stoker_find_cudnn("${toolkit}")
  if(NOT nvcc_version VERSION_GREATER_EQUAL 12)
    set(gpu_missing "${NVCC_PROGRAM} is version ${nvcc_version}, and 12 or 13 is needed.")
  elseif(NOT CUDNN_INCLUDE_DIR OR NOT CUDNN_LIBRARY)
    set(gpu_missing "cuDNN 9 was not found. Install it, or set CUDNN_ROOT to the folder of its include/ and lib/.")
  else()
    set(gpu_found ON)
  endif()
endif()
stoker_settle(GPU gpu_found "${gpu_missing}")

if(STOKER_HAS_GPU)
  if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND "$ENV{CUDAARCHS}" STREQUAL "")
    stoker_default_architectures(${nvcc_version})
  endif()
  if(NOT CMAKE_CUDA_COMPILER)
    set(CMAKE_CUDA_COMPILER "${NVCC_PROGRAM}")
  endif()
  if(CCACHE_PROGRAM AND NOT CMAKE_CUDA_COMPILER_LAUNCHER)
    set(CMAKE_CUDA_COMPILER_LAUNCHER "${CCACHE_PROGRAM}")
  endif()
  enable_language(CUDA)
  set(CMAKE_CUDA_STANDARD 20)
  if(CMAKE_VERSION VERSION_LESS 3.25.2)  # it does not know that nvcc has C++20
    set(CMAKE_CUDA20_STANDARD_COMPILE_OPTION -std=c++20)
    set(CMAKE_CUDA20_EXTENSION_COMPILE_OPTION -std=c++20)
  endif()
  set(CMAKE_CUDA_RUNTIME_LIBRARY None)
  message(STATUS "Stoker: CUDA ${nvcc_version} for ${CMAKE_CUDA_ARCHITECTURES}, with ${CUDNN_LIBRARY}")

  find_library(CUDART_STATIC_LIBRARY cudart_static REQUIRED HINTS ${CMAKE_CUDA_IMPLICIT_LINK_DIRECTORIES}
               "${toolkit}" PATH_SUFFIXES lib lib64 lib/x64)
  add_library(cuda_headers INTERFACE)
  target_include_directories(cuda_headers SYSTEM INTERFACE
    "${CUDNN_INCLUDE_DIR}" ${CMAKE_CUDA_TOOLKIT_INCLUDE_DIRECTORIES})
elseif(STOKER_GPU)
  message(STATUS "Stoker: building without GPU support, as ${gpu_missing}")
endif()
