#include "stoker/eval/decode.h"

#include <cmath>

#include "stoker/eval/nms.h"

namespace stoker {
namespace {

bool is_finite_box(const Box& box) {
    return std::isfinite(box.x) && std::isfinite(box.y) && std::isfinite(box.area());
}

void decode_slot(const HeadOutput& output, const Slot& slot, const float* raw, const Placement& placement,
                 float threshold, Detections& found) {
    const YoloHead& head = *output.head;
    const float objectness = slot_output(head, raw, kObjectness);
    if (!(objectness > threshold)) return;
    const Box box = placement.to_image(slot_box(head, output.grid, slot, raw));
    if (!is_finite_box(box)) return;

    const int index = static_cast<int>(found.boxes.size());
    bool claimed = false;
    for (int class_id = 0; class_id < head.classes; ++class_id) {
        const float score = objectness * slot_output(head, raw, kFirstClass + class_id);
        if (score > threshold) {
            found.by_class[class_id].push_back({index, score});
            claimed = true;
        }
    }
    if (claimed) found.boxes.push_back(box);
}

}  // namespace

Detections decode_heads(std::span<const HeadOutput> heads, int image, const Placement& placement,
                        float threshold) {
    Detections found;
    for (const HeadOutput& output : heads) {
        const YoloHead& head = *output.head;
        if (head.classes > std::ssize(found.by_class)) found.by_class.resize(head.classes);
        const float* raw = output.image(image);
        for (int row = 0; row < output.grid.rows; ++row) {
            for (int column = 0; column < output.grid.columns; ++column) {
                for (int anchor = 0; anchor < head.mask_count; ++anchor, raw += head.slot_size()) {
                    decode_slot(output, {column, row, anchor}, raw, placement, threshold, found);
                }
            }
        }
    }
    return found;
}

Detections detect(const Model& model, std::span<const HeadOutput> heads, int image,
                  const Placement& placement, float threshold) {
    Detections found = decode_heads(heads, image, placement, threshold);
    suppress_overlaps(found, {model.nms_kind, model.beta_nms});
    return found;
}

}  // namespace stoker
