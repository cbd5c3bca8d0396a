#pragma once

#include <functional>
#include <vector>

#include "backend/cuda/kernels/kernels.h"
#include "backend/cuda/streams.h"

namespace stoker::cuda {

/// The best seconds for one run of each. They take turns, so that a rising clock favours none.
std::vector<double> time_in_turns(const Streams& streams, const Lane& lane,
                                  const std::vector<std::function<void()>>& works, size_t rounds, int runs);

}  // namespace stoker::cuda
