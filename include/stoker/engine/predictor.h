#pragma once

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "stoker/backend/backend.h"
#include "stoker/model/model.h"

namespace stoker {

struct Calibration;

class GpuPasses;

struct PredictorOptions {
    int batch = 1;  ///< 0 is what suits the device and its free memory.
    DataType type = DataType::f32;
    /// Keeps every layer's output for layer_output(), at the cost of memory.
    bool keep_layers = false;
    /// In a 16-bit type, a GPU may take the images as 8-bit pixels. See takes_bytes().
    bool may_take_bytes = false;
    /// With it, inference is in INT8. That needs FP32 as the type, and Backend::integers().
    std::shared_ptr<const Calibration> calibration{};
};

/// What the caller of a pass will read, so that a GPU need send no more.
struct HeadRequest {
    std::optional<float> least_score{};  ///< The claims above this.
    bool values = true;                  ///< HeadOutput::values.
};

/// Runs a model for inference, at the cfg's size, with batch norm folded into the kernels.
class Predictor {
public:
    Predictor(Backend& backend, const Model& model, const PredictorOptions& options = {});
    ~Predictor();

    /// The device memory that such a predictor takes.
    static size_t memory_needed(Backend& backend, const Model& model, const PredictorOptions& options);

    /// The batch that suits the device. On a GPU it is halved until the predictor fits into `room` bytes, or
    /// else half of the free memory. The batch of `options` is the most, unless it is 0.
    static int fitting_batch(Backend& backend, const Model& model, PredictorOptions options,
                             std::optional<size_t> room = {});

    /// Whether images go to the device as bytes, to which predict() then rounds them.
    bool takes_bytes() const;
    /// For a PassQueue. Null unless a GPU's fast path has been taken.
    GpuPasses* gpu_passes();
    /// Host memory that uploads can use without blocking.
    Buffer allocate_pinned(size_t bytes);

    const Model& model() const;
    int batch() const;

    void set_parameters(const Parameters& parameters);

    /// `images` holds up to batch() NHWC images with values from 0 to 1. The result has one entry for each
    /// head, and is valid until the next call.
    const std::vector<HeadOutput>& predict(std::span<const float> images);

    /// A layer's NHWC output for the whole batch; for a head, its input. Needs keep_layers.
    std::vector<float> layer_output(int layer);

private:
    struct State;
    std::unique_ptr<State> state_;
};

}  // namespace stoker
