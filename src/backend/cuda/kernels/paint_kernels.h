#pragma once

#include <cuda_runtime_api.h>

#include "stoker/math/paint.h"

// The loader's kernels. They need no scratch memory, and so may run on any stream.

namespace stoker::cuda {

void paint_samples(cudaStream_t stream, const PaintJob& job);
void reduce_photo(cudaStream_t stream, const ReduceJob& job);

}  // namespace stoker::cuda
