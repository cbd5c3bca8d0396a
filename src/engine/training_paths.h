#pragma once

#include <bitset>

#include "stoker/backend/backend.h"
#include "stoker/model/model.h"

namespace stoker {

/// The ways in which a GPU may train faster, in the order of their contests. docs/cuda.md explains them.
enum class TrainingPath {
    input_of_4,
    input_of_8,
    padded_filters,
    slices,
    deltas_in_place,
    fused_shortcuts,
    one_accumulation,
    second_stream,
    early_launches,
};

class TrainingPaths {
public:
    static constexpr int kCount = static_cast<int>(TrainingPath::early_launches) + 1;
    static TrainingPaths all() { return TrainingPaths(Bits().set()); }

    TrainingPaths() = default;

    bool has(TrainingPath path) const { return bits_[static_cast<size_t>(path)]; }
    TrainingPaths with(TrainingPath path) const {
        return TrainingPaths(Bits(bits_).set(static_cast<size_t>(path)));
    }
    unsigned long number() const { return bits_.to_ulong(); }

private:
    using Bits = std::bitset<kCount>;
    explicit TrainingPaths(Bits bits) : bits_(bits) {}

    Bits bits_;
};

/// Tries each path on top of those that have won so far, in whole passes of this model. For that it takes
/// less memory than a replica will, and only if the plan cache lacks an outcome.
TrainingPaths choose_training_paths(Backend& backend, const Model& model, DataType type);

}  // namespace stoker
