#pragma once

#include <cuda_runtime_api.h>

namespace stoker::cuda {

/// Makes a GPU the calling thread's own, and the one that its errors name.
void select_gpu(int gpu);
int selected_gpu();

/// Throws an Error with the GPU, the cause and the fix unless `status` is success. `doing` follows "while".
void check(cudaError_t status, const char* doing, int gpu = selected_gpu());

/// Throws an Error that names a limit of this back end unless `holds`.
void require(bool holds, const char* limit);

}  // namespace stoker::cuda
