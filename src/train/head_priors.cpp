#include "train/head_priors.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "stoker/math/dense_loss.h"

namespace stoker {
namespace {

constexpr size_t kMostImages = 10'000;
/// Small enough for the priors to show, and large enough for gradients to reach the layers before.
constexpr float kKernelShare = 0.25F;

float logit(double probability) {
    const double bounded = std::clamp(probability, 1e-5, 0.99);
    return static_cast<float>(std::log(bounded / (1 - bounded)));
}

/// `biases` are those of one slot.
void set_slot(const YoloHead& head, const HeadGrid& grid, int anchor, const Dataset& images, float* biases) {
    // One made-up object, shared between the classes, keeps every prior above 0.
    std::vector<double> counts(head.classes, 1.0 / head.classes);
    for (size_t i = 0; i < images.size(); ++i) {
        for (const Truth& truth : images.truths(i)) {
            if (DenseSlotLoss::suits(head, grid, anchor, truth.box)) counts.at(truth.class_id) += 1;
        }
    }
    const double objects = std::accumulate(counts.begin(), counts.end(), 0.0);
    const double cells = static_cast<double>(images.size()) * grid.columns * grid.rows;
    biases[head.place_of(kObjectness)] = logit(objects / cells);
    for (int k = 0; k < head.classes; ++k)
        biases[head.place_of(kFirstClass + k)] = logit(counts[k] / objects);
}

}  // namespace

void start_heads_at_priors(const Model& model, const Dataset& images, Parameters& parameters) {
    const Dataset sample = images.subset(kMostImages);
    for (size_t h = 0; h < model.heads.size(); ++h) {
        const YoloHead& head = model.head(h);
        const int index = model.heads[h];
        const auto* feeder = index > 0 ? model.layers[index - 1].stored() : nullptr;
        if (feeder == nullptr || head.kind == HeadKind::region) continue;
        const ParameterOffsets& at = feeder->offsets;
        for (float& weight : std::span(parameters).subspan(at.kernel, at.kernel_count))
            weight *= kKernelShare;
        const Shape shape = model.shape_of(index - 1);
        const HeadGrid grid{shape.width, shape.height, model.net.width, model.net.height};
        for (int slot = 0; slot < head.mask_count; ++slot) {
            set_slot(head, grid, head.mask[slot], sample,
                     &parameters[at.bias + static_cast<size_t>(slot) * head.slot_size()]);
        }
    }
}

}  // namespace stoker
