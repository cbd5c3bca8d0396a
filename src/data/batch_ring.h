#pragma once

#include "stoker/data/loader.h"

namespace stoker {

/// The memory of a loader's batches: one block, cut into slots that each shard's steps take in turn.
/// Steps count from the loader's start.
class BatchRing {
public:
    struct Sample {
        MutableImageView pixels;
        std::span<Truth> truths;
        int32_t& truth_count;
    };

    explicit BatchRing(const LoaderOptions& options);

    /// For each shard.
    static size_t slots_for(const LoaderOptions& options);
    static size_t bytes_for(const LoaderOptions& options);

    size_t bytes() const { return memory_.bytes(); }
    size_t slot_of(int shard, int64_t step) const {
        return shard * slots_ + static_cast<size_t>(step) % slots_;
    }
    /// The iterations finished before the step.
    int64_t iteration_of(int64_t step) const { return first_iteration_ + step * shard_count_; }

    Batch batch(int shard, int64_t step) const;
    Sample sample(int shard, int64_t step, int index) const;

private:
    /// Offsets within a slot, which starts with the pixels.
    struct Layout {
        size_t truths, counts, end;

        explicit Layout(const LoaderOptions& options);
    };

    Layout layout_;
    size_t slots_;
    SizeSchedule sizes_;
    int64_t first_iteration_;
    int shard_count_, channels_, images_;
    Buffer memory_;
};

}  // namespace stoker
