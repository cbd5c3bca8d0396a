#include "data/batch_ring.h"

#include <algorithm>

namespace stoker {

BatchRing::Layout::Layout(const LoaderOptions& options) {
    constexpr size_t kAlignment = 256;
    const Size largest = options.sizes().largest();
    const size_t images = options.batch_images;
    truths = round_up(images * largest.width * largest.height * options.channels, kAlignment);
    counts = truths + round_up(images * options.augment.max_boxes * sizeof(Truth), kAlignment);
    end = counts + round_up(images * sizeof(int32_t), kAlignment);
}

// Two batches ahead let threads pass a slow file. A GPU takes batches so quickly that it needs four to ride
// out the same hiccup. Small batches need more, to give every thread work.
size_t BatchRing::slots_for(const LoaderOptions& options) {
    const int samples_ahead = std::max(32, 2 * (options.threads > 0 ? options.threads : usable_cores()));
    const int step_images = options.batch_images * options.local_shards;
    const int batches_ahead = (samples_ahead + step_images - 1) / step_images;
    return options.held_batches + std::max(options.held_batches > 1 ? 4 : 2, batches_ahead);
}

size_t BatchRing::bytes_for(const LoaderOptions& options) {
    return options.local_shards * slots_for(options) * Layout(options).end;
}

BatchRing::BatchRing(const LoaderOptions& options)
    : layout_(options),
      slots_(slots_for(options)),
      sizes_(options.sizes()),
      first_iteration_(options.first_iteration),
      shard_count_(options.shard_count),
      channels_(options.channels),
      images_(options.batch_images),
      memory_(options.allocate(bytes_for(options))) {}

Batch BatchRing::batch(int shard, int64_t step) const {
    const uint8_t* slot = memory_.data<uint8_t>() + slot_of(shard, step) * layout_.end;
    const Size size = sizes_.at(iteration_of(step));
    return {.iteration = iteration_of(step),
            .width = size.width,
            .height = size.height,
            .channels = channels_,
            .images = images_,
            .max_boxes = sizes_.augment.max_boxes,
            .pixels = slot,
            .truths = reinterpret_cast<const Truth*>(slot + layout_.truths),
            .truth_counts = reinterpret_cast<const int32_t*>(slot + layout_.counts)};
}

BatchRing::Sample BatchRing::sample(int shard, int64_t step, int index) const {
    uint8_t* slot = memory_.data<uint8_t>() + slot_of(shard, step) * layout_.end;
    const Size size = sizes_.at(iteration_of(step));
    const size_t image_bytes = static_cast<size_t>(size.width) * size.height * channels_;
    const size_t boxes = sizes_.augment.max_boxes;
    return {MutableImageView::dense(slot + index * image_bytes, size, channels_),
            {reinterpret_cast<Truth*>(slot + layout_.truths) + index * boxes, boxes},
            reinterpret_cast<int32_t*>(slot + layout_.counts)[index]};
}

}  // namespace stoker
