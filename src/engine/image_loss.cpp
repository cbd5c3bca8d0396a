#include "stoker/engine/image_loss.h"

namespace stoker {

LossParts image_loss(const Model& model, std::span<const HeadOutput> heads, int image,
                     std::span<const Truth> truths) {
    std::vector<Truth> usable;
    for (const Truth& truth : truths) {
        if (truth.class_id >= 0 && truth.class_id < model.classes && truth.box.w * model.net.width >= 1 &&
            truth.box.h * model.net.height >= 1) {
            usable.push_back(truth);
        }
    }
    const auto count = static_cast<int32_t>(usable.size());

    LossParts loss;
    std::vector<float> delta;
    for (size_t i = 0; i < heads.size(); ++i) {
        const HeadOutput& output = heads[i];
        const std::vector<float>& weights = model.layers[model.heads[i]].as<YoloLayer>()->class_weights;
        const YoloLoss settings{.head = *output.head,
                                .grid = output.grid,
                                .class_weights = weights.empty() ? nullptr : weights.data(),
                                .truths = usable.data(),
                                .truth_counts = &count};
        delta.resize(output.image_size());
        LossParts parts =
            reported_parts(*output.head, compute_image(settings, 0, output.image(image), delta.data()));
        // Darknet counts a mean IoU once for each mini-batch, and then divides by the images.
        if (reports_mean_iou(*output.head)) parts.box /= static_cast<float>(model.net.mini_batch);
        loss.add(parts, 1.F / static_cast<float>(heads.size()));
    }
    return loss;
}

}  // namespace stoker
