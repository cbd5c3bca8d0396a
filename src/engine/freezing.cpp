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

size_t fixed_parameters(const Model& model) {
    const int fixed =
        std::max(frozen_layers(model),
                 1 + last_layer_with(model, [](const LayerTraining& keys) { return keys.train_only_bn; }));
    for (size_t index = fixed; index < model.layers.size(); ++index) {
        if (const auto* c = model.layers[index].stored()) return c->offsets.kernel;
    }
    return model.trainable_count;
}

std::vector<ParameterSegment> parameter_segments(const Model& model) {
    const size_t fixed = fixed_parameters(model);
    std::vector<ParameterSegment> segments;
    for (int index = 0; index < static_cast<int>(model.layers.size()); ++index) {
        const auto* c = model.layers[index].stored();
        if (c == nullptr || c->offsets.kernel < fixed) continue;
        const LayerTraining& keys = model.layers[index].training;
        const int64_t waited =
            std::max(int64_t{keys.dont_update} + 1, int64_t{keys.burnin_update} * model.net.schedule.burn_in);
        const auto first_update = static_cast<int32_t>(std::min<int64_t>(waited, INT_MAX));
        const size_t channel_values = round_up(c->filters, Model::kAlignment) * (c->batch_normalize ? 2 : 1);
        segments.push_back({c->offsets.kernel - fixed, c->offsets.bias - c->offsets.kernel,
                            keys.learning_rate, keys.clip > 0 ? keys.clip : INFINITY, first_update, true});
        segments.push_back(
            {c->offsets.bias - fixed, channel_values, keys.learning_rate, INFINITY, first_update, false});
    }
    return segments;
}

}  // namespace stoker
