# Only the tests labelled `gpu` need a GPU. The stand-in switches stacks and closes memory, which sanitizers cannot follow.
if(NOT STOKER_HAS_GPU OR NOT CMAKE_SYSTEM_NAME STREQUAL "Linux" OR STOKER_SANITIZE)
  return()
endif()

add_library(cuda_stand_in STATIC
  stand_in/convolution.cpp stand_in/cudnn.cpp stand_in/kernels.cpp stand_in/machine.cpp stand_in/memory.cpp
  stand_in/queues.cpp stand_in/threads.cpp)
if(STOKER_HAS_NCCL)
  target_sources(cuda_stand_in PRIVATE stand_in/nccl.cpp)
else()
  target_sources(cuda_stand_in PRIVATE stand_in/no_nccl.cpp)
endif()
if(STOKER_HAS_NVJPEG)
  target_sources(cuda_stand_in PRIVATE stand_in/nvjpeg.cpp)
  set_source_files_properties(stand_in/nvjpeg.cpp PROPERTIES INCLUDE_DIRECTORIES "${NVJPEG_INCLUDE_DIR}")
  target_link_libraries(cuda_stand_in PRIVATE stoker_image)
else()
  target_sources(cuda_stand_in PRIVATE stand_in/no_nvjpeg.cpp)
endif()
set_source_files_properties(loader_test.cpp PROPERTIES COMPILE_DEFINITIONS STOKER_HAS_NVJPEG=$<BOOL:${STOKER_HAS_NVJPEG}>)
target_compile_definitions(cuda_stand_in PUBLIC STOKER_HAS_NCCL=$<BOOL:${STOKER_HAS_NCCL}>)
target_include_directories(cuda_stand_in BEFORE PRIVATE stand_in/shadow)
target_link_libraries(cuda_stand_in PUBLIC stoker_cuda_host test_support)
target_compile_definitions(cuda_stand_in PRIVATE "STOKER_CUDNN_LIBRARY=\"${CUDNN_LIBRARY}\"")
find_library(CUDA_DRIVER_STUB cuda REQUIRED HINTS ${CMAKE_CUDA_IMPLICIT_LINK_DIRECTORIES} PATH_SUFFIXES stubs NO_DEFAULT_PATH)
set_source_files_properties(stand_in/cudnn.cpp PROPERTIES COMPILE_DEFINITIONS "STOKER_DRIVER_STUB=\"${CUDA_DRIVER_STUB}\"")
# The fortified longjmp refuses to jump to another stack.
target_compile_options(cuda_stand_in PRIVATE -O1 -U_FORTIFY_SOURCE)
set_source_files_properties(stand_in/convolution.cpp PROPERTIES COMPILE_OPTIONS -O3 SKIP_PRECOMPILE_HEADERS ON)
# A GPU faults on a misaligned access, so the host build of a kernel must too.
set_source_files_properties(stand_in/kernels.cpp stand_in_test.cpp PROPERTIES COMPILE_OPTIONS
  "-fsanitize=alignment;-fsanitize-undefined-trap-on-error;-fno-strict-aliasing;-ffp-contract=off;-Wno-unknown-pragmas")

stoker_tests(cuda
  SOURCES averager_test.cpp cfg_plans_test.cpp devices_test.cpp graphs_test.cpp loader_test.cpp operations_test.cpp
          plan_cache_test.cpp replica_test.cpp several_gpus_test.cpp stand_in_test.cpp verbs_test.cpp
          inference_test.cpp training_paths_test.cpp
  HELPERS verbs.cpp "$<FILTER:$<TARGET_OBJECTS:darknet>,EXCLUDE,/main\\.cpp>"
  USES cuda_stand_in stoker_train stoker_detect stoker_live stoker_project stoker_cli json_headers)
add_dependencies(cuda_tests darknet)

add_test(NAME cuda.executable COMMAND "${CMAKE_COMMAND}" -DDARKNET=$<TARGET_FILE:darknet>
  -P "${CMAKE_CURRENT_SOURCE_DIR}/executable.cmake")

add_test(NAME cuda.architectures COMMAND "${CMAKE_COMMAND}" "-DNVCC=${CMAKE_CUDA_COMPILER}"
  "-DROOT=${PROJECT_SOURCE_DIR}" -P "${CMAKE_CURRENT_SOURCE_DIR}/architectures.cmake")
set_tests_properties(cuda.architectures cuda.executable PROPERTIES LABELS cuda)

# The same object files on the real back end. Only the cases that are marked ALSO_ON_A_CARD run.
set(on_a_card training_paths averager graphs inference loader operations replica several_gpus verbs)
list(JOIN on_a_card "|" pattern)
add_executable(gpu_tests real_card.cpp
  "$<FILTER:$<TARGET_OBJECTS:cuda_tests>,INCLUDE,/(verbs|(${pattern})_test)\\.cpp>"
  "$<FILTER:$<TARGET_OBJECTS:darknet>,EXCLUDE,/main\\.cpp>")
target_link_libraries(gpu_tests PRIVATE test_support cuda_headers stoker_train stoker_detect stoker_live stoker_project stoker_cli
  stoker_cuda)
add_dependencies(gpu_tests cuda_tests)
foreach(name ${on_a_card})
  add_test(NAME gpu.${name} COMMAND gpu_tests --test-suite=gpu "--source-file=*/${name}_test.cpp")
  set_tests_properties(gpu.${name} PROPERTIES SKIP_RETURN_CODE 77 LABELS gpu RESOURCE_LOCK gpu)
endforeach()

# What scripts/gpu-check.sh needs.
add_custom_target(gpu_check)
add_dependencies(gpu_check darknet draw_shapes gpu_tests)
set(cupti_folders ${CMAKE_CUDA_TOOLKIT_INCLUDE_DIRECTORIES})
list(TRANSFORM cupti_folders APPEND /..)
get_filename_component(nvcc_folder "${CMAKE_CUDA_COMPILER}" DIRECTORY)
list(APPEND cupti_folders "${nvcc_folder}/../extras/CUPTI")
find_path(CUPTI_INCLUDE_DIR cupti.h HINTS ${cupti_folders} PATH_SUFFIXES include)
find_library(CUPTI_LIBRARY cupti HINTS ${cupti_folders} PATH_SUFFIXES lib lib64)
if(CUPTI_INCLUDE_DIR AND CUPTI_LIBRARY)
  add_library(kernel_trace MODULE kernel_trace.cpp)
  set_target_properties(kernel_trace PROPERTIES PREFIX "" LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")
  target_include_directories(kernel_trace SYSTEM PRIVATE "${CUPTI_INCLUDE_DIR}")
  target_link_libraries(kernel_trace PRIVATE cuda_headers "${CUPTI_LIBRARY}")
  add_dependencies(gpu_check kernel_trace)
endif()

find_package(Python3 3.10 QUIET COMPONENTS Interpreter)
if(Python3_FOUND)
  add_test(NAME cuda.check_script COMMAND Python3::Interpreter -B "${CMAKE_CURRENT_SOURCE_DIR}/gpu_check_test.py")
  set_tests_properties(cuda.check_script PROPERTIES LABELS cuda)
endif()
