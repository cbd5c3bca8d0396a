# The real executable, DARKNET, on a machine where it sees no GPU.

set(ENV{CUDA_VISIBLE_DEVICES} -1)

function(expect wanted_status pattern)
  execute_process(COMMAND "${DARKNET}" ${ARGN} RESULT_VARIABLE status OUTPUT_VARIABLE text ERROR_VARIABLE text)
  if(NOT status EQUAL wanted_status OR NOT text MATCHES "${pattern}")
    message(SEND_ERROR "darknet ${ARGN}: wanted ${wanted_status} and '${pattern}', but got ${status} and:\n${text}")
  endif()
endfunction()

expect(0 "CUDA 1[0-9.]+, compiled for .*cuDNN 9.*NCCL( 2[0-9.]+|: not in this build).*No GPU: " version)
expect(1 "none can be used: .*(driver|libcuda)" selftest -device cuda)
expect(0 "Using the CPU: .*(driver|libcuda).*Passed" selftest -quick -threads 1)

# It must start where no library of NVIDIA's is installed.
file(GET_RUNTIME_DEPENDENCIES EXECUTABLES "${DARKNET}" RESOLVED_DEPENDENCIES_VAR found
     UNRESOLVED_DEPENDENCIES_VAR missing POST_EXCLUDE_REGEXES ".*" POST_INCLUDE_REGEXES "/lib(cuda|cudnn|cublas|nccl|nv)[^/]*$")
if(found OR missing)
  message(SEND_ERROR "darknet cannot start without ${found} ${missing}")
endif()
