#pragma once

#include "engine/passes/passes.h"

// The passes behind a GPU's TrainingPaths, in the order in which they run.

namespace stoker {

/// A normalization also adds the shortcut that follows it.
void fuse_shortcuts(Program& program);
/// An input's delta is added to what the other readers have passed back, and the sum stays where that is.
void add_deltas_in_place(Program& program, Backend& backend);
/// The input's channels are padded to a multiple of `channels`, unless that is 0, and filters to one of 8.
void pad_channels(Program& program, int channels, bool filters);
/// Convolutions read aligned slices where they lie.
void convolve_slices(Program& program, Backend& backend);
/// The kernels' deltas stay rounded until the end of the pass, where one step adds them all to their sums.
void accumulate_once(Program& program);
/// After plan_convolutions(): the kernels' deltas, which nothing waits for, run beside the steps that follow.
void use_second_stream(Program& program);

}  // namespace stoker
