#pragma once

#include <optional>
#include <string>

namespace stoker::cuda {

struct Gpu {
    int index = 0;
    std::string name;
    std::string bus_id;
    int capability = 0;  ///< 86 for 8.6.
    int multiprocessors = 0;
    size_t memory = 0;

    bool has_tensor_cores() const;
};

/// Throws an Error with the reason if that GPU is missing or cannot be used. Without a number, it is the
/// first that can.
Gpu usable_gpu(std::optional<int> wanted);

/// Such as "driver 580.65.06 for CUDA 13.0".
std::string describe_driver();

}  // namespace stoker::cuda
