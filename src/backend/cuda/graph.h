#pragma once

#include <functional>

#include "backend/cuda/streams.h"

namespace stoker::cuda {

using Graph = Owned<cudaGraphExec_t, cudaGraphExecDestroy>;

/// Records what `work` queues on `stream`, without running it, or throws an Error and leaves the stream
/// usable. `work` must have run before, so that it has nothing left to load or to time.
Graph capture(cudaStream_t stream, const std::function<void()>& work);

}  // namespace stoker::cuda
