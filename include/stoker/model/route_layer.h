#pragma once

#include "stoker/model/layer.h"

namespace stoker {

/// Joins the channels of its inputs, or one group of each one's. The names are the cfg's keys.
struct RouteLayer : LayerKind {
    int groups = 1, group_id = 0;

    /// The channels that it takes from one input.
    int width(const LayerContext& at, size_t input) const;

    Shape shape(const LayerContext& at) const override;
    Value forward(Emitter& e) const override;
    void backward(Emitter& e) const override;
    std::string to_onnx(OnnxWriter& w) const override;
};

}  // namespace stoker
