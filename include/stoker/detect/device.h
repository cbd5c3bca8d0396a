#pragma once

#include <memory>
#include <optional>

#include "stoker/backend/backend.h"
#include "stoker/backend/fast_paths.h"

namespace stoker {

enum class DeviceKind { automatic, cpu, cuda };

struct DeviceOptions {
    DeviceKind kind = DeviceKind::automatic;
    std::optional<int> gpu;  ///< Without it, the first that can be used.
    int threads = 0;         ///< Of the CPU; 0 is every usable core.
    bool use_graphs = true;
    FastPathUse fast_paths = FastPathUse::automatic;
    bool verbose = false;
};

/// Throws if a GPU is asked for and none can be used. Says why, if `automatic` comes down to the CPU.
bool chooses_gpu(const DeviceOptions& options);
std::unique_ptr<Backend> open_device(const DeviceOptions& options);

/// Throws if the device cannot compute in this type, and says so if that will not be faster.
void check_precision(const Backend& backend, DataType type);

}  // namespace stoker
