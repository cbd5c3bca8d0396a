#pragma once

#include "cli/device_flags.h"
#include "stoker/train/replica_group.h"

namespace stoker {

/// The back ends of this process's replicas.
struct OpenDevices {
    std::vector<std::unique_ptr<Backend>> owned;
    std::vector<Backend*> backends;
    DataType type = DataType::f32;  ///< One that all of them have.
};

/// The flags of the verbs that can use several replicas.
class ReplicaFlags {
public:
    explicit ReplicaFlags(Command& command);
    ReplicaFlags(const ReplicaFlags&) = delete;

    /// Ranks on one machine share its GPUs, or its cores, out between them.
    OpenDevices open(Ranks& ranks) const;
    /// A device that is stuck ends the process.
    SyncOptions sync(Ranks& ranks) const;
    /// -threads, or 0 for all.
    int threads() const { return device_.threads(); }

private:
    DeviceFlags device_;
    std::optional<int> replicas_;
    int sync_every_ = SyncOptions().every;
    float timeout_ = SyncOptions().timeout;
    std::string transport_ = "auto";
};

/// Reports a fault that leaves no way to part in order, and ends the processes of all ranks at once.
[[noreturn]] void abandon_run(Ranks& ranks, std::string_view fault);

}  // namespace stoker
