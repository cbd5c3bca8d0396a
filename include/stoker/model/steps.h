#pragma once

#include <optional>
#include <variant>
#include <vector>

#include "stoker/backend/convolution.h"
#include "stoker/backend/operands.h"
#include "stoker/math/quantization.h"

// A step is a record: an operation, its attributes and its values. Most are one call of a Backend, which says
// what they compute.

namespace stoker {

struct DetectLayer;
class FusedChain;

/// The memory that a value lies in. All but the arena are flat buffers that outlive a pass.
enum class Space { none, arena, weights, working_weights, deltas, constants, packed_weights };

/// A tensor that has no address yet. It may be empty, and then arrives with null data.
struct Value {
    Space space = Space::none;
    int block = -1;     ///< In the arena.
    size_t offset = 0;  ///< In values, from the start of the block or the buffer.
    Tensor layout;
    float scale = 1;  ///< What is stored, times this, is what is meant. Only a Convert applies it.

    explicit operator bool() const { return space != Space::none; }
    int channels() const { return layout.channels; }
    bool operator==(const Value& other) const {
        return space == other.space && block == other.block && offset == other.offset &&
               layout.images == other.layout.images && layout.count() == other.layout.count() &&
               channels() == other.channels();
    }

    Value slice(int first, int count) const {
        Value part = *this;
        part.offset += first;
        part.layout.channels = count;
        return part;
    }
    /// All its pixels as those of one image.
    Value as_one_image() const {
        Value tall = *this;
        tall.layout.height *= layout.images;
        tall.layout.images = 1;
        return tall;
    }
};

struct Operands {
    std::vector<Value*> reads, writes;
};

namespace op {

/// A Normalization. As it is made, it changes nothing.
struct Norm {
    Value mean, variance, scale, bias;
    Activation activation = Activation::linear;

    Operands beside(Operands others) {
        others.reads.insert(others.reads.end(), {&mean, &variance, &scale, &bias});
        return others;
    }
};

/// What a pass leaves of a step that it has merged into another.
struct Nothing {
    Operands operands() { return {}; }
};

struct Convert {
    Value x, y;
    bool loss_scaled = false;
    /// Neither changes later, so x may just as well be made where y is.
    bool may_alias = false;
    Operands operands() { return {{&x}, {&y}}; }
};

/// Of any number of terms, from the left.
struct Sum {
    std::vector<Value> terms;
    Value y;
    Operands operands() {
        Operands all{{}, {&y}};
        for (Value& term : terms) all.reads.push_back(&term);
        return all;
    }
};

struct Multiply {
    Value x, gate, y;
    Operands operands() { return {{&x, &gate}, {&y}}; }
};

struct SumPixels {
    Value a, b, y;
    float factor = 1;
    Operands operands() { return {{&a, &b}, {&y}}; }
};

struct SumChannels {
    Value a, b, y;
    Operands operands() { return {{&a, &b}, {&y}}; }
};

/// Repeats pixels if y is the larger one, and else sums blocks.
struct Resample {
    Value x, y;
    float factor = 1;
    Operands operands() { return {{&x}, {&y}}; }
};

struct Reorganize {
    Value x, y;
    ReorgOrder order;
    Operands operands() { return {{&x}, {&y}}; }
};

struct Dropout {
    Value x, y;
    int layer;
    float probability;
    Operands operands() { return {{&x}, {&y}}; }
};

/// Backward, x is the output's delta and y the input's.
struct MaxPool {
    Value x, y, winners;
    PoolWindow window;
    bool backward = false;
    Operands operands() { return backward ? Operands{{&x, &winners}, {&y}} : Operands{{&x}, {&y, &winners}}; }
};

struct AveragePool {
    Value x, y;
    PoolWindow window;
    bool backward = false;
    Operands operands() { return {{&x}, {&y}}; }
};

/// With dy it is the backward pass.
struct Attend {
    Value x, y, log_sums;
    int heads, key_dim;
    Value dy, dx, workspace;
    Operands operands() {
        return dy ? Operands{{&x, &y, &log_sums, &dy}, {&dx, &workspace}} : Operands{{&x}, {&y, &log_sums}};
    }
};

/// With `factor_deltas`, the result is the weights' deltas, and else the factors.
struct MixWeights {
    Value weights, factor_deltas, result;
    WeightMix mix;
    Operands operands() { return {{&weights, &factor_deltas}, {&result}}; }
};

struct Statistics {
    Value x, mean, variance, rolling_mean, rolling_variance;
    float rolling_rate = 0;
    Operands operands() { return {{&x}, {&mean, &variance, &rolling_mean, &rolling_variance}}; }
};

struct Normalize {
    Value x, y;
    Norm norm;
    Operands operands() { return norm.beside({{&x}, {&y}}); }
};

struct NormalizeBackward {
    Value x, dy, dx;
    Norm norm;
    Value scale_delta, bias_delta, sums;
    Operands operands() { return norm.beside({{&x, &dy, &sums}, {&dx, &scale_delta, &bias_delta}}); }
};

/// As ConvolutionData. The layers set the first five, and passes the rest.
struct Convolve {
    ConvolutionShape shape;
    ConvolutionPass pass;
    Value input, kernel, output;
    std::optional<Norm> input_norm;
    Statistics statistics;  ///< Its x stays empty.
    ConvolutionPlan* plan = nullptr;
    Value workspace;
    int ticket = -1;  ///< With one, it runs beside the steps that follow, up to the Rejoin of that ticket.

    Operands operands() {
        Operands all = statistics.operands();
        all.writes.push_back(&workspace);
        (pass == ConvolutionPass::backward_input ? all.writes : all.reads).push_back(&input);
        (pass == ConvolutionPass::backward_kernel ? all.writes : all.reads).push_back(&kernel);
        (pass == ConvolutionPass::forward ? all.writes : all.reads).push_back(&output);
        return input_norm ? input_norm->beside(all) : all;
    }
};

/// As BackwardData. Only passes make it.
struct ConvolveBackward {
    ConvolutionShape shape;
    FusedBackward* plan;
    NormalizeBackward through;  ///< Its dx stays empty.
    Value input, kernel, kernel_delta, input_delta, other_delta, input_sums, workspace;
    std::optional<Norm> input_norm;

    Operands operands() {
        Operands all = through.operands();
        all.reads.insert(all.reads.end(), {&input, &kernel, &other_delta});
        all.writes.insert(all.writes.end(), {&kernel_delta, &input_delta, &input_sums, &workspace});
        return input_norm ? input_norm->beside(all) : all;
    }
};

/// A FusedConvolution. Only passes make it.
struct ConvolvePacked {
    const FusedConvolution* plan;
    Value x, packed, y, workspace;
    Value addend{};
    Operands operands() { return {{&x, &packed, &addend}, {&y, &workspace}}; }
};

/// IntegerOperations::sum(). Only passes make it.
struct QuantizedSum {
    Value a, b, y;
    Quantization of_a, of_b, of_y;
    Activation activation = Activation::linear;
    Operands operands() { return {{&a, &b}, {&y}}; }
};

// The next four are GpuTraining's. Only passes make them.

struct Pad {
    Value x, y;
    Operands operands() { return {{&x}, {&y}}; }
};

struct NormalizeAndAdd {
    Value x, addend, y;
    Norm norm;
    Operands operands() { return norm.beside({{&x, &addend}, {&y}}); }
};

/// It names what the step beside uses, which keeps that memory from other values.
struct Rejoin {
    int ticket;
    std::vector<Value> held;
    Operands operands() {
        Operands all;
        for (Value& value : held) all.reads.push_back(&value);
        return all;
    }
};

struct Accumulate {
    std::vector<Value> terms, sums;
    Operands operands() {
        Operands all;
        for (Value& term : terms) all.reads.push_back(&term);
        for (Value& sum : sums) all.writes.push_back(&sum);
        return all;
    }
};

/// A FusedChain. Only passes make it.
struct RunChain {
    const FusedChain* plan;
    Value x, addend, packed, y, workspace;
    Operands operands() { return {{&x, &addend, &packed}, {&y, &workspace}}; }
};

struct SlotLoss {
    Value raw, class_weights, delta;
    const SlotRule* rule;  ///< These two are the model's.
    const AnchorHead* head;
    HeadGrid grid;
    int head_number, max_truths;
    Operands operands() { return {{&raw, &class_weights}, {&delta}}; }
};

struct AlignedLoss {
    struct Scale {
        Value raw, class_weights, delta;
        const DetectLayer* layer;  ///< The model's.
        HeadGrid grid;
        int head_number;
    };

    std::vector<Scale> scales;
    Value workspace;
    int max_truths = 0;

    Operands operands() {
        Operands all{{}, {&workspace}};
        for (Scale& scale : scales) {
            all.reads.insert(all.reads.end(), {&scale.raw, &scale.class_weights});
            all.writes.push_back(&scale.delta);
        }
        return all;
    }
};

}  // namespace op

using Operation =
    std::variant<op::Nothing, op::Convert, op::Sum, op::RunChain, op::Multiply, op::SumPixels,
                 op::SumChannels, op::Resample, op::Reorganize, op::Dropout, op::MaxPool, op::AveragePool,
                 op::MixWeights, op::Statistics, op::Normalize, op::NormalizeBackward, op::Convolve,
                 op::ConvolveBackward, op::ConvolvePacked, op::Attend, op::SlotLoss, op::AlignedLoss, op::Pad,
                 op::NormalizeAndAdd, op::Rejoin, op::QuantizedSum, op::Accumulate>;

}  // namespace stoker
