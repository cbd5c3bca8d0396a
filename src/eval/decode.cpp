#include "stoker/eval/decode.h"

#include <cmath>

#include "stoker/eval/nms.h"

namespace stoker {
namespace {

bool is_finite_box(const Box& box) {
    return std::isfinite(box.x) && std::isfinite(box.y) && std::isfinite(box.area());
}

/// Calls visit(head, raw, objectness, box) for each slot with an objectness above `threshold` and a finite
/// box.
template <typename Visitor>
void for_each_candidate(std::span<const HeadOutput> heads, int image, const Placement& placement,
                        float threshold, Visitor visit) {
    for (const HeadOutput& output : heads) {
        const YoloHead& head = *output.head;
        const int slots = output.grid.rows * output.grid.columns * head.mask_count;
        const float* raw = output.image(image);
        for (int slot = 0; slot < slots; ++slot, raw += head.slot_size()) {
            const float objectness = slot_output(head, raw, kObjectness);
            if (!(objectness > threshold)) continue;
            const Box box =
                placement.to_image(slot_box(head, output.grid, slot_at(head, output.grid, slot), raw));
            if (is_finite_box(box)) visit(head, raw, objectness, box);
        }
    }
}

}  // namespace

Detections decode_heads(std::span<const HeadOutput> heads, int image, const Placement& placement,
                        float threshold) {
    Detections found;
    for (const HeadOutput& output : heads) {
        if (output.head->classes > std::ssize(found.by_class)) found.by_class.resize(output.head->classes);
    }
    const auto claim = [&](const YoloHead& head, const float* raw, float objectness, const Box& box) {
        const int index = static_cast<int>(found.boxes.size());
        const ClassProbabilities probability(head, raw);
        const float confidence = objectness * slot_certainty(head, raw);
        bool claimed = false;
        for (int class_id = 0; class_id < head.classes; ++class_id) {
            const float score = confidence * probability[class_id];
            if (score > threshold) {
                found.by_class[class_id].push_back({index, score});
                claimed = true;
            }
        }
        if (claimed) found.boxes.push_back(box);
    };
    for_each_candidate(heads, image, placement, threshold, claim);
    return found;
}

Detections decode_proposals(std::span<const HeadOutput> heads, int image, const Placement& placement,
                            float threshold) {
    Detections found;
    found.by_class.resize(1);
    const auto propose = [&](const YoloHead& /*head*/, const float* /*raw*/, float objectness,
                             const Box& box) {
        found.by_class[0].push_back({static_cast<int>(found.boxes.size()), objectness});
        found.boxes.push_back(box);
    };
    for_each_candidate(heads, image, placement, threshold, propose);
    return found;
}

Detections detect(const Model& model, std::span<const HeadOutput> heads, int image,
                  const Placement& placement, float threshold) {
    Detections found = decode_heads(heads, image, placement, threshold);
    suppress_overlaps(found, {model.nms_kind, model.beta_nms});
    return found;
}

}  // namespace stoker
