#pragma once

#include "cli/command.h"
#include "stoker/detect/device.h"

namespace stoker {

/// The flags that say where to compute, and in which type.
class DeviceFlags {
public:
    explicit DeviceFlags(Command& command);
    DeviceFlags(const DeviceFlags&) = delete;

    // Call these after parsing.

    /// With the first GPU that is named.
    DeviceOptions options() const;
    /// The GPUs that -gpus or -i name; empty if neither does.
    std::vector<int> named_gpus() const;
    /// Without an id, the first that can be used.
    std::unique_ptr<Backend> open_gpu(std::optional<int> id) const;

    /// Nothing for `auto` and for `int8`.
    std::optional<DataType> precision() const;
    bool int8() const;
    DataType training_type(const Backend& backend) const;
    /// The type of -precision, or without one each that the device has.
    std::vector<DataType> all_chosen_types(const Backend& backend) const;

    /// -threads, or 0 for all.
    int threads() const { return threads_.value_or(0); }

private:
    FastPathUse fast_paths() const;

    const Command& command_;
    std::string device_ = "auto", precision_ = "auto", fast_paths_ = "auto", gpus_;
    std::optional<int> threads_, index_;
    bool quantized_ = false, no_gpu_ = false, no_graph_ = false;
};

}  // namespace stoker
