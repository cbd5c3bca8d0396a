#include "engine/freezing.h"

#include <algorithm>
#include <climits>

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

Freezing freezing_in(const Model& model, const StepValues& step) {
    const FineTuneSettings& tuning = model.net.fine_tune;
    const int asked = std::max(tuning.frozen_layers, step.backbone_frozen ? tuning.backbone : 0);
    const int stop =
        last_layer_with(model, [](const LayerTraining& keys) { return keys.stop_backward == 1; });
    const int without_backward =
        1 + last_layer_with(model, [&](const LayerTraining& keys) {
            return keys.stop_backward == 1 || step.iteration <= keys.stop_backward || keys.train_only_bn;
        });
    Freezing freezing{asked, std::max(asked, stop), std::max(asked, without_backward)};
    // A later layer that shares a frozen one's arrays goes on changing their rolling statistics.
    for (size_t index = freezing.frozen; index < model.layers.size(); ++index) {
        if (const int owner = model.layers[index].share_index; owner >= 0)
            freezing.folded = std::min(freezing.folded, owner);
    }
    return freezing;
}

Freezing lasting_freezing(const Model& model) {
    return freezing_in(model, {.iteration = INT_MAX});
}

ProgramOptions training_program(const Model& model, DataType type, const Freezing& freezing) {
    return {.type = type,
            .images = model.net.mini_batch,
            .training = true,
            .frozen_layers = freezing.frozen,
            .first_backward = freezing.first_backward,
            .fixed_parameters = fixed_parameters(model)};
}

size_t fixed_parameters(const Model& model) {
    const int fixed =
        std::max(lasting_freezing(model).frozen,
                 1 + last_layer_with(model, [](const LayerTraining& keys) { return keys.train_only_bn; }));
    for (size_t index = fixed; index < model.layers.size(); ++index) {
        if (model.layers[index].owns_parameters()) return model.layers[index].parameters[0].offset;
    }
    return model.trainable_count;
}

std::vector<ParameterSegment> parameter_segments(const Model& model) {
    const size_t fixed = fixed_parameters(model);
    std::vector<ParameterSegment> segments;
    const FineTuneSettings& tuning = model.net.fine_tune;
    for (int index = 0; index < std::ssize(model.layers); ++index) {
        const Layer& layer = model.layers[index];
        if (!layer.owns_parameters() || layer.parameters[0].offset < fixed) continue;
        const LayerTraining& keys = layer.training;
        const int64_t waited =
            std::max(int64_t{keys.dont_update} + 1, int64_t{keys.burnin_update} * model.net.schedule.burn_in);
        const auto first_update = static_cast<int32_t>(std::min<int64_t>(waited, INT_MAX));
        const bool in_backbone = index < tuning.backbone;
        const float rate_factor = keys.learning_rate * (in_backbone ? tuning.backbone_rate : 1);
        for (const ParameterArray& array : layer.parameters) {
            const bool is_kernel = array.role == Role::kernel;
            if (array.is_trained())
                segments.push_back({array.offset - fixed, round_up(array.count, Model::kAlignment),
                                    rate_factor, is_kernel && keys.clip > 0 ? keys.clip : INFINITY,
                                    first_update, is_kernel, in_backbone && tuning.frozen_start > 0});
        }
    }
    return segments;
}

}  // namespace stoker
