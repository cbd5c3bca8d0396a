#pragma once

#include <optional>
#include <string>

// What only the driver's management library knows. Everything works without it.

namespace stoker::cuda {

/// The share of the last second or less in which a kernel was running. NVML numbers the devices in its
/// own way, so they are named by their place on the bus.
std::optional<float> gpu_utilisation(const std::string& bus_id);

/// Such as "580.65.06"; empty if it is unknown.
std::string driver_release();

}  // namespace stoker::cuda
