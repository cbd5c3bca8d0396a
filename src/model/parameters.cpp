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
        const auto* c = model.layers[index].stored();
        if (c == nullptr) continue;
        Random random(seed, Purpose::weights, {index});
        const float bound = std::sqrt(2.F * c->filters / static_cast<float>(c->offsets.kernel_count));
        std::generate_n(&parameters[c->offsets.kernel], c->offsets.kernel_count,
                        [&] { return random.uniform(-bound, bound); });
        if (!c->batch_normalize) continue;
        std::fill_n(&parameters[c->offsets.scale], c->filters, 1.F);
        // A frozen layer divides by its rolling deviation for good, and Darknet's 0 would overflow at once.
        if (index < frozen) std::fill_n(&parameters[c->offsets.rolling_variance], c->filters, 1.F);
    }
    return parameters;
}

Parameters fold_batch_norm(const Model& model, Parameters parameters) {
    for (const Layer& layer : model.layers) {
        const auto* c = layer.stored();
        if (c == nullptr || !c->batch_normalize) continue;
        const ParameterOffsets& at = c->offsets;
        const size_t fan_in = at.kernel_count / c->filters;
        for (int f = 0; f < c->filters; ++f) {
            const float factor =
                parameters[at.scale + f] * inverse_deviation(parameters[at.rolling_variance + f]);
            parameters[at.bias + f] -= factor * parameters[at.rolling_mean + f];
            for (float& weight : std::span(parameters).subspan(at.kernel + f * fan_in, fan_in))
                weight *= factor;
        }
    }
    return parameters;
}

}  // namespace stoker
