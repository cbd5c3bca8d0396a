# None of these needs a GPU. The stand-in switches stacks and closes memory, which sanitizers cannot follow.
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
target_compile_definitions(cuda_stand_in PUBLIC STOKER_HAS_NCCL=$<BOOL:${STOKER_HAS_NCCL}>)
target_include_directories(cuda_stand_in BEFORE PRIVATE stand_in/shadow)
target_link_libraries(cuda_stand_in PUBLIC stoker_cuda_host test_support PRIVATE ${CMAKE_DL_LIBS})
target_compile_definitions(cuda_stand_in PRIVATE "STOKER_CUDNN_LIBRARY=\"${CUDNN_LIBRARY}\"")
# The fortified longjmp refuses to jump to another stack.
target_compile_options(cuda_stand_in PRIVATE -O1 -U_FORTIFY_SOURCE)
set_source_files_properties(stand_in/convolution.cpp PROPERTIES COMPILE_OPTIONS -O3)
# A GPU faults on a misaligned access, so the host build of a kernel must too.
set_source_files_properties(stand_in/kernels.cpp stand_in_test.cpp PROPERTIES COMPILE_OPTIONS
  "-fsanitize=alignment;-fsanitize-undefined-trap-on-error;-fno-strict-aliasing;-Wno-unknown-pragmas")

stoker_tests(cuda
  SOURCES averager_test.cpp cfg_plans_test.cpp devices_test.cpp graphs_test.cpp operations_test.cpp
          plan_cache_test.cpp replica_test.cpp several_gpus_test.cpp stand_in_test.cpp verbs_test.cpp
  HELPERS verbs.cpp "$<FILTER:$<TARGET_OBJECTS:darknet>,EXCLUDE,/main\\.cpp>"
  USES cuda_stand_in stoker_train stoker_onnx stoker_project)
add_dependencies(cuda_tests darknet)

add_test(NAME cuda.executable COMMAND "${CMAKE_COMMAND}" -DDARKNET=$<TARGET_FILE:darknet>
  -P "${CMAKE_CURRENT_SOURCE_DIR}/executable.cmake")

string(REGEX MATCH "[0-9]+" architecture "${CMAKE_CUDA_ARCHITECTURES};75")
add_test(NAME cuda.spills COMMAND "${CMAKE_COMMAND}" "-DNVCC=${CMAKE_CUDA_COMPILER}"
  "-DHOST_COMPILER=${CMAKE_CXX_COMPILER}" -DARCHITECTURE=${architecture} "-DROOT=${PROJECT_SOURCE_DIR}"
  "-DOUTPUT=${CMAKE_CURRENT_BINARY_DIR}/kernels.cubin" -P "${CMAKE_CURRENT_SOURCE_DIR}/spills.cmake")
set_tests_properties(cuda.executable cuda.spills PROPERTIES LABELS cuda)
