#pragma once

#include <cuda_runtime_api.h>

#include <functional>

namespace stoker::stand_in {

/// What the running thread of a kernel sees.
struct ThreadPlace {
    uint3 thread, block;
    dim3 block_size, grid_size;
};
extern ThreadPlace place;

/// Returns when all the block's threads have called it or ended.
void block_barrier();

/// Fails the device if a kernel's argument holds a pointer to anything but its device's memory.
void check_argument(const void* argument, size_t bytes);

/// Queues a kernel: `body` runs once for each thread.
cudaError_t queue_kernel(cudaStream_t stream, dim3 grid, dim3 block, std::function<void()> body);

}  // namespace stoker::stand_in
