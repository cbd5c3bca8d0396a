#pragma once

#include "engine/device_weights.h"

namespace stoker {

/// The flat buffers that training needs beside the weights, and the update over them.
class Optimizer {
public:
    Optimizer(Backend& backend, const Model& model, const DeviceWeights& weights, DataType type,
              const StepValues* step);

    static size_t bytes_needed(const Model& model);

    void queue_update() const { backend_.update(update_); }

    float* deltas() const { return update_.deltas; }
    const float* averages() const { return update_.averages; }
    const LossScale* loss_scale() const { return update_.loss_scale; }

private:
    float* zeroed_floats();

    Backend& backend_;
    std::vector<Buffer> buffers_;
    Update update_;
};

/// A device copy of `items`.
template <typename T>
Buffer upload_constants(Backend& backend, const std::vector<T>& items) {
    Buffer buffer = backend.allocate(items.size() * sizeof(T));
    backend.upload_now(buffer.data(), items.data(), buffer.bytes());
    return buffer;
}

}  // namespace stoker
