#include "train/head_priors.h"

#include <algorithm>
#include <set>

#include "stoker/model/head_sources.h"

namespace stoker {
namespace {

constexpr size_t kMostImages = 10'000;
/// Small enough for the priors to show, and large enough for gradients to reach the layers before.
constexpr float kKernelShare = 0.25F;

size_t bias_index(const Model& model, const HeadSource& source) {
    return model.layers[source.layer].array(Role::bias)->offset + source.filter;
}

void shrink_filter(const Model& model, const HeadSource& source, Parameters& parameters) {
    const ParameterArray& kernel = *model.layers[source.layer].array(Role::kernel);
    const size_t size = kernel.count / kernel.filters;
    for (float& weight : std::span(parameters).subspan(kernel.offset + source.filter * size, size))
        weight *= kKernelShare;
}

}  // namespace

void start_heads_at_priors(const Model& model, const Dataset& images, Parameters& parameters,
                           Diagnostics& diagnostics) {
    const Dataset sample = images.subset(kMostImages);
    std::vector<Truth> truths;
    for (size_t i = 0; i < sample.size(); ++i)
        truths.insert(truths.end(), sample.truths(i).begin(), sample.truths(i).end());
    std::set<size_t> started;  // a filter that heads share takes the first one's prior
    for (size_t h = 0; h < model.heads.size(); ++h) {
        const std::vector<HeadSource> sources = head_sources(model, h);
        std::vector<float> biases(sources.size());
        for (size_t c = 0; c < sources.size(); ++c) {
            if (sources[c].layer >= 0) biases[c] = parameters[bias_index(model, sources[c])];
        }
        if (!model.head(h).set_priors(model.grid(h), truths, sample.size(), biases.data())) continue;
        for (size_t c = 0; c < sources.size(); ++c) {
            if (sources[c].layer < 0 || !started.insert(bias_index(model, sources[c])).second) continue;
            parameters[bias_index(model, sources[c])] = biases[c];
            shrink_filter(model, sources[c], parameters);
        }
        if (const auto missed = std::ranges::count(sources, -1, &HeadSource::layer); missed > 0) {
            const Layer& head = model.layers[model.heads[h]];
            diagnostics.warn(
                {model.file, head.where.line},
                "{} of the {} channels of this [{}] cannot start at their priors, as they come neither "
                "from a convolution nor from a [route] of convolutions. From random weights its "
                "first steps will be slow.",
                missed, sources.size(), head.name);
        }
    }
}

}  // namespace stoker
