#pragma once

#include "engine/program.h"
#include "stoker/model/model.h"

namespace stoker {

struct NetworkOptions {
    DataType type = DataType::f32;
    int images = 1;
    bool training = false;
    int frozen_layers = 0;   ///< So many layers, from the first, use their rolling statistics and keep them.
    int first_backward = 0;  ///< The backward pass ends with this layer.
    size_t fixed_parameters = 0;  ///< So many, from the first, never change, and have no place in the deltas.
    bool keep_layers = false;
    /// A convolution's input of at least this many values for one image is not kept for the backward pass, if
    /// it can be computed again there without a convolution.
    size_t recompute_from = SIZE_MAX;
    float rolling_rate = kRollingRate;
};

/// What the forward pass leaves of one layer.
struct LayerValues {
    /// For a head, its input in FP32. Empty for a convolution whose readers normalize it themselves.
    Value output;
    Value input;              ///< A convolution's, dense; empty if that output is.
    Value before_activation;  ///< And before batch norm.
    Value moments;            ///< A batch norm's mean, then its variance.
    Value winners;            ///< A max pool's.
    Value head_delta;
};

/// A convolution whose weights are packed ahead of inference.
struct PackedLayer {
    std::unique_ptr<FusedConvolution> plan;
    ParameterOffsets weights;
    size_t offset = 0;  ///< In Bindings::packed_weights.
};

/// A model compiled for one back end, input size and purpose.
struct Network {
    Program program;
    Value input;
    std::vector<LayerValues> layers;
    std::vector<PackedLayer> packed_layers;
    size_t packed_bytes = 0;
};

/// For inference, batch norm must already be folded into the weights.
Network build_network(Backend& backend, const Model& model, const NetworkOptions& options);

HeadGrid head_grid(const Model& model, int layer);

}  // namespace stoker
