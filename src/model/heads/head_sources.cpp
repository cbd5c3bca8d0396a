#include "stoker/model/head_sources.h"

#include <string_view>

#include "stoker/model/convolution_layer.h"
#include "stoker/model/route_layer.h"

namespace stoker {
namespace {

/// The input whose channels a layer keeps in their places, though it may change their values; or null.
const int* kept_input(const Layer& layer) {
    const std::string_view name = layer.name;
    if (name == "activation" || name == "dropout" || name == "shortcut") return &layer.inputs.front();
    return name == "sam" || name == "scale_channels" ? &layer.inputs.back() : nullptr;
}

HeadSource trace(const Model& model, int layer, int channel) {
    while (layer != kNetworkInput) {
        const LayerContext at{model, layer};
        if (at.layer().as<ConvolutionLayer>() != nullptr) return {.layer = layer, .filter = channel};
        if (const int* kept = kept_input(at.layer())) {
            layer = *kept;
            continue;
        }
        const auto* route = at.layer().as<RouteLayer>();
        if (route == nullptr) break;
        size_t input = 0;
        while (channel >= route->width(at, input)) channel -= route->width(at, input++);
        channel += route->group_id * route->width(at, input);
        layer = at.layer().inputs[input];
    }
    return {};
}

}  // namespace

std::vector<HeadSource> head_sources(const Model& model, size_t head) {
    const Layer& layer = model.layers[model.heads[head]];
    std::vector<HeadSource> sources(layer.shape.channels);
    for (int channel = 0; channel < layer.shape.channels; ++channel)
        sources[channel] = trace(model, layer.inputs[0], channel);
    return sources;
}

}  // namespace stoker
