#pragma once

#include <cuda_runtime.h>

#include "backend/cuda/status.h"

// All that only nvcc understands. The tests put a file of their own in this one's place.

namespace stoker::cuda {

template <typename... Parameters, typename... Arguments>
void launch(void (*kernel)(Parameters...), dim3 grid, dim3 block, cudaStream_t stream,
            const Arguments&... arguments) {
    kernel<<<grid, block, 0, stream>>>(arguments...);
    check(cudaGetLastError(), "launching a kernel");
}

/// Comes first in a kernel that launch_early() starts: waits for the kernel before, and lets the next one
/// start.
__device__ __forceinline__ void await_turn() {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 900
    cudaGridDependencySynchronize();
    cudaTriggerProgrammaticLaunchCompletion();
#endif
}

/// With `early`, and from Hopper on, the kernel may start before the one ahead of it has ended.
template <typename... Parameters, typename... Arguments>
void launch_early(bool early, void (*kernel)(Parameters...), dim3 grid, dim3 block, cudaStream_t stream,
                  const Arguments&... arguments) {
    cudaFuncAttributes code = {};
    if (early) check(cudaFuncGetAttributes(&code, kernel), "loading a kernel");
    // Code that was compiled for an older card would not wait, even on a new one.
    if (code.ptxVersion < 90) return launch(kernel, grid, block, stream, arguments...);
    cudaLaunchAttribute attribute = {};
    attribute.id = cudaLaunchAttributeProgrammaticStreamSerialization;
    attribute.val.programmaticStreamSerializationAllowed = 1;
    const cudaLaunchConfig_t config = {grid, block, 0, stream, &attribute, 1};
    check(cudaLaunchKernelEx(&config, kernel, arguments...), "launching a kernel");
}

}  // namespace stoker::cuda
