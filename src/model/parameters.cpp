#include <algorithm>

#include "stoker/base/random.h"
#include "stoker/math/batch_norm.h"
#include "stoker/model/weights.h"

namespace stoker {

Parameters initial_parameters(const Model& model, uint64_t seed) {
    Parameters parameters(model.parameter_count);
    size_t frozen = 0;
    for (size_t index = 0; index < model.layers.size(); ++index) {
        if (model.layers[index].training.stop_backward == 1) frozen = index;
    }
    for (size_t index = 0; index < model.layers.size(); ++index) {
        if (!model.layers[index].owns_parameters()) continue;
        Random random(seed, Purpose::weights, {index});
        for (const ParameterArray& array : model.layers[index].parameters) {
            // A frozen layer divides by its rolling deviation for good, and Darknet's 0 would overflow at
            // once.
            const float centre = array.role == Role::rolling_variance && index < frozen ? 1 : array.centre;
            std::generate_n(&parameters[array.offset], array.count, [&] {
                return array.spread > 0 ? centre + random.uniform(-array.spread, array.spread) : centre;
            });
        }
    }
    return parameters;
}

void fold_in_place(const Model& model, std::span<float> parameters) {
    for (const Layer& layer : model.layers) {
        const ParameterArray* kernel = layer.array(Role::kernel);
        if (!layer.owns_parameters() || kernel == nullptr || layer.array(Role::scale) == nullptr) continue;
        const size_t fan_in = kernel->count / kernel->filters;
        for (size_t f = 0; f < kernel->filters; ++f) {
            const auto of = [&](Role role) -> float& { return parameters[layer.array(role)->offset + f]; };
            const float factor = of(Role::scale) * inverse_deviation(of(Role::rolling_variance));
            of(Role::bias) -= factor * of(Role::rolling_mean);
            for (float& weight : parameters.subspan(kernel->offset + f * fan_in, fan_in)) weight *= factor;
        }
    }
}

Parameters fold_batch_norm(const Model& model, Parameters parameters) {
    fold_in_place(model, parameters);
    return parameters;
}

}  // namespace stoker
