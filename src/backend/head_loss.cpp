#include "stoker/backend/operands.h"

namespace stoker {
namespace {

template <HeadKind kind>
HeadFigures compute_slots(const YoloLoss& loss, size_t image, const float* raw, float* delta) {
    const int slots = loss.grid.rows * loss.grid.columns * loss.head.mask_count;
    const size_t size = loss.head.slot_size();
    HeadFigures figures;
    for (int slot = 0; slot < slots; ++slot)
        figures.add(compute_slot<kind>(loss, image, slot, raw + slot * size, delta + slot * size));
    return figures;
}

}  // namespace

HeadFigures compute_image(const YoloLoss& loss, size_t image, const float* raw, float* delta) {
    switch (loss.head.kind) {
        case HeadKind::gaussian: return compute_slots<HeadKind::gaussian>(loss, image, raw, delta);
        case HeadKind::region: return compute_slots<HeadKind::region>(loss, image, raw, delta);
        default: return compute_slots<HeadKind::yolo>(loss, image, raw, delta);
    }
}

}  // namespace stoker
