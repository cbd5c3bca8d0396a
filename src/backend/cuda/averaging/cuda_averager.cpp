#include <set>

#include "backend/cuda/averaging/transports.h"
#include "backend/cuda/status.h"
#include "stoker/base/console.h"
#include "stoker/base/error.h"

namespace stoker {
namespace {

void check_devices(std::span<Backend* const> backends) {
    std::set<int> seen;
    for (const Backend* backend : backends) {
        const int device = backend->native_queue().device;
        cuda::require(device >= 0, "every replica of an average to be on a GPU");
        if (!seen.insert(device).second) fail("GPU {} is named twice, and can hold only one replica", device);
    }
}

/// The same answer on every rank, so that they all take the same way.
std::string why_not_everywhere(Cluster& cluster) {
    const std::vector<std::string> reasons = cluster.exchange(cuda::why_no_nccl());
    for (size_t rank = 0; rank < reasons.size(); ++rank) {
        if (reasons[rank].empty()) continue;
        return reasons.size() == 1 ? reasons[rank] : fmt::format("on rank {}, {}", rank, reasons[rank]);
    }
    return "";
}

}  // namespace

std::unique_ptr<Averager> make_cuda_averager(std::span<Backend* const> backends, size_t count,
                                             Cluster& cluster, Transport transport, double timeout_seconds) {
    cuda::require(!backends.empty() && count > 0 && count % 64 == 0, "a multiple of 64 values to average");
    check_devices(backends);
    const cuda::AveragerSetup setup{backends, count, cluster, timeout_seconds};
    if (transport == Transport::peer_copies) return cuda::make_peer_averager(setup);

    const std::string obstacle = why_not_everywhere(cluster);
    if (obstacle.empty()) return cuda::make_nccl_averager(setup);
    if (transport == Transport::nccl) fail("-transport nccl: {}", obstacle);
    if (cluster.size() > 1 && cluster.rank() == 0)
        print_warning("the GPUs will stand still during each average, as {}", obstacle);
    return cuda::make_peer_averager(setup);
}

}  // namespace stoker
