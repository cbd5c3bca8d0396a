#pragma once

#include "stoker/backend/averager.h"

namespace stoker {

/// For back ends that compute on the host, with buffers of `count` floats.
std::unique_ptr<Averager> make_host_averager(size_t count, Cluster& cluster);

/// Sends a known pattern through the averager, since a broken path between devices fails silently. It
/// overwrites the buffers. Returns the first replica of this process that got a wrong mean, or -1.
int find_wrong_average(Averager& averager, std::span<Backend* const> backends,
                       std::span<float* const> buffers, size_t count, Cluster& cluster);

}  // namespace stoker
