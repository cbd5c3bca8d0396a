#pragma once

#include <span>

#include "stoker/backend/backend.h"
#include "stoker/model/program.h"

// Each pass rewrites a program without changing what it computes. The back end says what it can run as one.

namespace stoker {

/// A convolution whose weights are packed ahead of inference.
struct PackedLayer {
    std::unique_ptr<FusedConvolution> plan;
    Value kernel, bias, packed;
};

/// Inference: a convolution takes over its bias and activation.
std::vector<PackedLayer> fuse_inference(Program& program, Backend& backend);
/// The same for the first layers of a training program, which must be frozen. They lose their batch norm, so
/// the weights that are packed must have been through fold_batch_norm().
std::vector<PackedLayer> fuse_frozen(Program& program, Backend& backend, int layers);

// These three are for a back end that has gpu_inference().

/// A fused convolution takes over the shortcut after it, and a head's conversion to FP32.
void absorb_endings(Program& program);
/// The input of a 16-bit program for inference becomes 8-bit pixels, which a fused first layer reads itself.
void take_bytes(Program& program);
/// Tells the fused convolutions how their tensors lie, which settles their workspace.
void lay_out_fused(Program& program, std::span<const PackedLayer> layers);

/// A layer's way back through its normalization and its two convolutions become one step.
void fuse_backward(Program& program, Backend& backend);
/// Convolutions normalize their input as they read it, so that it need not be written, or not be kept.
void normalize_on_read(Program& program, Backend& backend);
/// A fused backward step also adds the terms of its input's other readers, and starts on that layer's own way
/// back.
void join_deltas(Program& program);
/// An input of at least so many values for one image is computed again for the backward pass rather than
/// kept, if that takes no convolution.
void recompute_inputs(Program& program, size_t fewest_values);

/// A value is made in the place that it would be copied to.
void alias_copies(Program& program);
/// Gives each convolution its plan, its workspace, a dense input, and the statistics that it can gather.
void plan_convolutions(Program& program, Backend& backend);

/// The steps that name each block of the arena, in order.
struct Uses {
    explicit Uses(Program& program);

    std::vector<std::vector<size_t>> readers, writers;
};

/// Calls `visit` with the program's input, each layer's output and each operand of its steps.
template <typename Visitor>
void for_each_value(Program& program, const Visitor& visit) {
    visit(program.input);
    for (Value& output : program.outputs) visit(output);
    for (Step& step : program.steps) {
        const Operands operands = step.operands();
        for (Value* value : operands.reads) visit(*value);
        for (Value* value : operands.writes) visit(*value);
    }
}

/// Null if that step is of another kind, or past the end.
template <typename Op>
Op* step_as(Program& program, size_t index) {
    return index < program.steps.size() ? program.steps[index].as<Op>() : nullptr;
}

/// What a step of any kind convolves. Both are null for other steps, and for the input's delta.
struct ConvolvedInput {
    Value* value = nullptr;
    std::optional<op::Norm>* norm = nullptr;
    bool backward = false;

    explicit ConvolvedInput(Step& step);
};

/// Ends a pass that has left op::Nothing behind.
void drop_merged_steps(Program& program);

}  // namespace stoker
