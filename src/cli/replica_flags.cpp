#include "cli/replica_flags.h"

#include <algorithm>

#include "stoker/backend/devices.h"

namespace stoker {

ReplicaFlags::ReplicaFlags(Command& command) : device_(command) {
    command.option("replicas", replicas_, {1, 1024}, "Replicas on the CPU, which share -threads");
    command.option("sync_every", sync_every_, {1, 100000}, "Steps between averages of the replicas' weights");
    command.option("sync_timeout", timeout_, {0.1F, 1e9F},
                   "Seconds after which a silent device or rank ends the run");
    command.choice("transport", transport_, {"auto", "nccl", "peer"}, "How GPUs average");
}

SyncOptions ReplicaFlags::sync() const {
    return {sync_every_, timeout_,
            transport_ == "nccl"   ? Transport::nccl
            : transport_ == "peer" ? Transport::peer_copies
                                   : Transport::automatic};
}

std::vector<std::optional<int>> ReplicaFlags::own_gpus(const Ranks& ranks) const {
    std::vector<int> ids = device_.named_gpus();
    if (ids.empty() && ranks.size() == 1) return {std::nullopt};
    if (ids.empty()) ids = usable_gpus();
    // With fewer, each rank has been shown its own, as Slurm does.
    const int share = static_cast<int>(ids.size()) / ranks.local_size();
    if (share == 0) return {ids.begin(), ids.end()};
    const auto first = ids.begin() + ptrdiff_t{share} * ranks.local_rank();
    return {first, first + share};
}

OpenDevices ReplicaFlags::open(const Ranks& ranks) const {
    if (replicas_ && !device_.named_gpus().empty())
        throw UsageError("-replicas is for the CPU. With -gpus, each GPU is one replica.");
    OpenDevices devices;
    if (!replicas_ && device_.chooses_gpu()) {
        for (const std::optional<int> id : own_gpus(ranks)) devices.owned.push_back(device_.open_gpu(id));
    } else {
        const int replicas = replicas_.value_or(1);
        const int threads = device_.threads() > 0 ? device_.threads() : ranks.own_cores();
        for (int i = 0; i < replicas; ++i)
            devices.owned.push_back(make_cpu_backend({.threads = std::max(1, threads / replicas)}));
    }
    for (const auto& backend : devices.owned) {
        const DataType type = device_.training_type(*backend);
        devices.type = devices.backends.empty() || type == devices.type ? type : DataType::f32;
        devices.backends.push_back(backend.get());
    }
    return devices;
}

}  // namespace stoker
