#include "engine/freezing.h"

#include <algorithm>

#include "stoker/base/buffer.h"

namespace stoker {
namespace {

/// -1 if there is none.
template <typename Predicate>
int last_layer_with(const Model& model, Predicate holds) {
    int index = static_cast<int>(model.layers.size()) - 1;
    while (index >= 0 && !holds(model.layers[index].training)) --index;
    return index;
}

}  // namespace

int frozen_layers(const Model& model) {
    return std::max(
        0, last_layer_with(model, [](const LayerTraining& keys) { return keys.stop_backward == 1; }));
}

int first_backward_layer(const Model& model, int iteration) {
    return 1 + last_layer_with(model, [&](const LayerTraining& keys) {
               return keys.stop_backward == 1 || iteration <= keys.stop_backward || keys.train_only_bn;
           });
}

std::vector<ParameterSegment> parameter_segments(const Model& model) {
    const int fixed =
        std::max(frozen_layers(model),
                 1 + last_layer_with(model, [](const LayerTraining& keys) { return keys.train_only_bn; }));
    std::vector<ParameterSegment> segments;
    for (int index = 0; index < static_cast<int>(model.layers.size()); ++index) {
        const auto* c = model.layers[index].as<ConvolutionLayer>();
        if (c == nullptr) continue;
        const LayerTraining& keys = model.layers[index].training;
        const int64_t waited =
            std::max(int64_t{keys.dont_update} + 1, int64_t{keys.burnin_update} * model.net.schedule.burn_in);
        const auto first_update =
            static_cast<int32_t>(index < fixed ? INT_MAX : std::min<int64_t>(waited, INT_MAX));
        const size_t channel_values = round_up(c->filters, Model::kAlignment) * (c->batch_normalize ? 2 : 1);
        segments.push_back({c->offsets.kernel, c->offsets.bias - c->offsets.kernel, keys.learning_rate,
                            keys.clip > 0 ? keys.clip : INFINITY, first_update, true});
        segments.push_back(
            {c->offsets.bias, channel_values, keys.learning_rate, INFINITY, first_update, false});
    }
    return segments;
}

}  // namespace stoker
