#pragma once

#include "stoker/data/loader.h"

namespace stoker {

/// The memory of a loader's batches: one block, cut into slots that iterations take in turn.
class BatchRing {
public:
    struct Sample {
        MutableImageView pixels;
        std::span<Truth> truths;
        int32_t& truth_count;
    };

    explicit BatchRing(const LoaderOptions& options);

    static size_t slots_for(const LoaderOptions& options);
    static size_t bytes_for(const LoaderOptions& options);

    size_t bytes() const { return memory_.bytes(); }
    size_t slot_of(int64_t iteration) const { return static_cast<size_t>(iteration) % slots_; }

    Batch batch(int64_t iteration) const;
    Sample sample(int64_t iteration, int index) const;

private:
    /// Offsets within a slot, which starts with the pixels.
    struct Layout {
        size_t truths, counts, end;

        explicit Layout(const LoaderOptions& options);
    };

    Layout layout_;
    size_t slots_;
    SizeSchedule sizes_;
    int channels_, images_;
    Buffer memory_;
};

}  // namespace stoker
