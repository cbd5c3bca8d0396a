#include "stoker/engine/made_up_inference.h"

#include <algorithm>
#include <functional>
#include <vector>

#include "stoker/base/random.h"
#include "stoker/model/route_layer.h"

namespace stoker {

Parameters steady_parameters(const Model& model) {
    Parameters parameters = initial_parameters(model, 0);
    const auto values_of = [&](const Layer& layer, Role role) {
        const ParameterArray* array = layer.array(role);
        return array != nullptr ? std::span(parameters).subspan(array->offset, array->count)
                                : std::span<float>();
    };
    Random random(0);
    for (const Layer& layer : model.layers) {
        for (float& bias : values_of(layer, Role::bias)) bias = random.uniform(-0.25F, 0.25F);
        std::ranges::fill(values_of(layer, Role::rolling_variance), 1.F);
        // Each shortcut would double the variance, and a head would be sure of everything.
        const bool is_shortcut = layer.inputs.size() > 1 && layer.as<RouteLayer>() == nullptr;
        if ((!is_shortcut && layer.as<Head>() == nullptr) || layer.inputs[0] == kNetworkInput) continue;
        for (float& weight : values_of(model.layers[layer.inputs[0]], Role::kernel)) weight /= 4;
    }
    return parameters;
}

float threshold_for_few(std::span<const HeadOutput> heads) {
    constexpr size_t kPassing = 100;
    constexpr float kThresholds[] = {0.5F, 0.1F, 0.01F, 1e-4F};
    std::vector<Candidate> claims;
    for (const float threshold : kThresholds) {
        if (claims.size() > kPassing) break;
        claims.clear();
        for (const HeadOutput& output : heads)
            output.head->decode(output.grid, output.image(0), threshold, claims);
    }
    if (claims.size() <= kPassing) return std::ranges::min(kThresholds);
    std::ranges::nth_element(claims, claims.begin() + kPassing, std::greater(), &Candidate::score);
    return claims[kPassing].score;
}

}  // namespace stoker
