# Compiles every kernel for one architecture, and fails if any of them keeps values in local memory.
# Takes NVCC, HOST_COMPILER, ARCHITECTURE, ROOT and OUTPUT.

execute_process(
  COMMAND "${NVCC}" -ccbin "${HOST_COMPILER}" -std=c++20 -arch=sm_${ARCHITECTURE} -cubin -Xptxas -v
          -I "${ROOT}/include" -I "${ROOT}/src" -x cu "${ROOT}/tests/cuda/stand_in/kernels.cpp" -o "${OUTPUT}"
  RESULT_VARIABLE status OUTPUT_VARIABLE report ERROR_VARIABLE report)
string(REGEX MATCHALL "Function properties for [^\n]*\n[^\n]*" kernels "${report}")
list(LENGTH kernels count)
if(NOT status EQUAL 0 OR count LESS 50)
  message(FATAL_ERROR "nvcc reported ${count} kernels:\n${report}")
endif()

list(FILTER kernels EXCLUDE REGEX " 0 bytes stack frame, 0 bytes spill stores, 0 bytes spill loads")
if(kernels)
  list(JOIN kernels "\n" kernels)
  message(FATAL_ERROR "These kernels use local memory on sm_${ARCHITECTURE}:\n${kernels}")
endif()
message(STATUS "None of ${count} kernels uses local memory on sm_${ARCHITECTURE}.")
