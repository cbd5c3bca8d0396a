#pragma once

#include "cli/command.h"
#include "stoker/backend/backend.h"

namespace stoker {

/// The flags that say where to compute, and in which type.
class DeviceFlags {
public:
    explicit DeviceFlags(Command& command);
    DeviceFlags(const DeviceFlags&) = delete;

    // Call these after parsing.

    /// Whether to compute on GPUs. Says why not, if `auto` comes down to the CPU.
    bool chooses_gpu() const;
    /// The GPUs that -gpus or -i name; empty if neither does.
    std::vector<int> named_gpus() const;
    /// Without an id, the first that can be used.
    std::unique_ptr<Backend> open_gpu(std::optional<int> id) const;
    /// The CPU, or the first GPU that is named.
    std::unique_ptr<Backend> open_backend() const;

    DataType training_type(const Backend& backend) const;
    /// FP32 unless -precision says otherwise.
    DataType inference_type(const Backend& backend) const;
    /// The type of -precision, or without one each that the device has.
    std::vector<DataType> all_chosen_types(const Backend& backend) const;

    /// -threads, or 0 for all.
    int threads() const { return threads_.value_or(0); }

private:
    DataType chosen_type(const Backend& backend, DataType automatic) const;

    std::string device_ = "auto", precision_ = "auto", gpus_;
    std::optional<int> threads_, index_;
    bool no_gpu_ = false, no_graph_ = false;
};

}  // namespace stoker
