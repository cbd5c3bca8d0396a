#pragma once

#include "stoker/backend/averager.h"

namespace stoker::cuda {

struct AveragerSetup {
    std::span<Backend* const> backends;
    size_t count;
    Cluster& cluster;
    double timeout_seconds;
};

/// Between processes, the sums go through host memory and the cluster.
std::unique_ptr<Averager> make_peer_averager(const AveragerSetup& setup);

/// Empty if NCCL is loaded.
std::string why_no_nccl();
/// Such as "NCCL 2.28.9", or why it is missing.
std::string describe_nccl();
std::unique_ptr<Averager> make_nccl_averager(const AveragerSetup& setup);

}  // namespace stoker::cuda
