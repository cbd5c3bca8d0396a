#pragma once

#include "stoker/model/model.h"

namespace stoker::test {

/// A .weights file by the recipe of shared/golden/README.md. A good `gain` keeps every layer's output near 1.
inline std::string generated_weights(const Model& model, double gain) {
    std::string file("\0\0\0\0\2\0\0\0\5\0\0\0\0\0\0\0\0\0\0\0", 20);
    file.reserve(file.size() + model.parameter_count * sizeof(float));
    uint32_t state = 1;
    const auto draw = [&](size_t count, double centre, double spread) {
        std::vector<float> values(count);
        for (float& value : values) {
            state = 1664525 * state + 1013904223;
            value = static_cast<float>(centre + spread * ((state >> 8) / 8388608.0 - 1));
        }
        file.append(reinterpret_cast<const char*>(values.data()), count * sizeof(float));
    };
    for (const Layer& layer : model.layers) {
        const auto* c = layer.stored();
        if (c == nullptr) continue;
        for (int array = 0; array < (c->batch_normalize ? 4 : 1); ++array)
            draw(c->filters, array % 2, array % 2 == 0 ? 0.125 : 0.25);
        draw(c->offsets.kernel_count, 0,
             gain * std::sqrt(3.0 * c->filters / static_cast<double>(c->offsets.kernel_count)));
    }
    return file;
}

}  // namespace stoker::test
