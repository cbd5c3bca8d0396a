#include "train/pipeline.h"

namespace stoker {

void Pipeline::submit(BatchLease batch, const StepValues& values, const PaintedBatch& painted) {
    const Batch held = *batch;
    batches_.push_back({std::move(batch), held.waited_seconds + painted.decode_seconds});
    const bool on_device = painted.pixels != nullptr;
    replica_.submit({held.width, held.height, on_device ? painted.pixels : held.pixels, held.truths,
                     held.truth_counts, values, on_device});
    if (replica_.in_flight() > steps_ahead_) collect();
}

bool Pipeline::collect() {
    if (replica_.in_flight() == 0) return false;
    StepResult result = replica_.collect();
    const Batch& batch = *batches_.front().batch;
    const int32_t skipped = result.loss_scale.skipped_updates;
    skips_in_a_row_ = skipped > std::exchange(skipped_updates_, skipped) ? skips_in_a_row_ + 1 : 0;
    finished_.push_back({result.values,
                         {batch.width, batch.height},
                         {.loss = result.loss,
                          .box_loss = result.parts.box,
                          .object_loss = result.parts.objectness,
                          .class_loss = result.parts.classes,
                          .gradient_norm = result.gradient_norm,
                          .waited_seconds = static_cast<float>(batches_.front().waited_seconds),
                          .skipped_updates = skipped,
                          .skips_in_a_row = skips_in_a_row_},
                         std::move(result.heads)});
    batches_.pop_front();
    return true;
}

void Pipeline::restore(const Parameters& parameters, const OptimizerState& optimizer) {
    replica_.restore(parameters, optimizer);
    skipped_updates_ = optimizer.loss_scale.skipped_updates;
    skips_in_a_row_ = 0;
}

}  // namespace stoker
