#pragma once

#include "stoker/train/replica_group.h"

namespace stoker {

/// Each replica's shares of compute, data wait and averaging wait.
std::string format_replica_table(std::span<const std::string> names, std::span<const ReplicaSeconds> seconds);

/// Says which replica holds up the others and why, or that the averages do. Empty if nothing does.
std::string name_straggler(std::span<const std::string> names, std::span<const ReplicaSeconds> seconds);

}  // namespace stoker
