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

}  // namespace stoker::cuda
