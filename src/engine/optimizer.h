#pragma once

#include "engine/device_weights.h"
#include "stoker/engine/optimizer_state.h"

namespace stoker {

/// What an update leaves on the device for the host to read.
struct UpdateOutcome {
    LossScale loss_scale;
    float gradient_norm = 0;
};

/// The flat buffers that training needs beside the weights, and the update over them. They leave out the
/// model's fixed_parameters().
class Optimizer {
public:
    Optimizer(Backend& backend, const Model& model, const DeviceWeights& weights, DataType type,
              const StepValues* step);

    static size_t bytes_needed(const Model& model);

    /// Whether updates leave the segments that start late alone, decay and moments included. A change waits
    /// for the device.
    void hold_late_segments(bool held);
    void queue_update() const { backend_.update(update_); }

    float* deltas() const { return update_.deltas; }
    const UpdateOutcome* outcome() const { return outcome_; }

    void queue_download(bool with_averages);
    /// Once the queue has passed the download. A fixed parameter's average is its value in `parameters`.
    OptimizerState downloaded(const float* parameters) const;
    /// Waits for the device.
    void set(const OptimizerState& state);

private:
    /// One of the arrays of an OptimizerState.
    struct Array {
        std::vector<float> OptimizerState::*member;
        float* device;
        Buffer pinned;
        bool downloaded = false;
    };

    float* zeroed_floats();
    void clear(float* values) const;
    float* add_array(std::vector<float> OptimizerState::*member);

    Backend& backend_;
    size_t fixed_;
    std::vector<ParameterSegment> segments_;
    Buffer device_segments_;
    bool late_held_ = false;
    std::vector<Buffer> buffers_;
    Update update_;
    UpdateOutcome* outcome_ = nullptr;
    std::vector<Array> arrays_;
    LossScale first_scale_;
    Buffer pinned_scale_;
};

/// A device copy of `items`.
template <typename T>
Buffer upload_constants(Backend& backend, const std::vector<T>& items) {
    Buffer buffer = backend.allocate(items.size() * sizeof(T));
    backend.upload_now(buffer.data(), items.data(), buffer.bytes());
    return buffer;
}

}  // namespace stoker
