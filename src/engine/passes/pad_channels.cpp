#include <map>

#include "engine/passes/gpu_training.h"

namespace stoker {
namespace {

constexpr int kFilterMultiple = 8;

/// A convolution's kernel, with a pixel for each cell of each filter.
Value by_cells(Value kernel, const ConvolutionShape& s) {
    kernel.layout =
        dense_tensor(nullptr, kernel.layout.type, s.filters, s.size, s.size, s.channels / s.groups);
    return kernel;
}

Value new_kernel(Program& program, const ConvolutionShape& s) {
    return program.new_tensor(s.type, s.filters, {s.channels / s.groups, s.size, s.size});
}

/// Leaves the kernel's delta in the arena, and returns the step that adds it to the sums, which have the
/// shape `own`.
op::Accumulate round_kernel_delta(Program& program, op::Convolve& convolve, const ConvolutionShape& own) {
    const Value sums = by_cells(convolve.kernel, own);
    convolve.shape.rounded_kernel_delta = true;
    convolve.kernel = new_kernel(program, convolve.shape);
    Value term = convolve.kernel.slice(0, sums.channels());
    term.layout.images = own.filters;
    return {{term}, {sums}};
}

/// The blocks that get more channels, and how many they then have.
std::map<int, int> padded_blocks(Program& program, int channels, bool filters) {
    std::map<int, int> widths;
    const auto pad = [&](const Value& value, int multiple) {
        if (program.is_whole(value) && value.channels() % multiple != 0)
            widths[value.block] = static_cast<int>(round_up(value.channels(), multiple));
    };
    for (Step& step : program.steps) {
        const auto* convolve = step.as<op::Convolve>();
        if (convolve == nullptr || convolve->pass != ConvolutionPass::forward || convolve->shape.groups > 1)
            continue;
        if (channels > 0 && convolve->input == program.input) pad(program.input, channels);
        if (filters) pad(convolve->output, kFilterMultiple);
    }
    return widths;
}

void widen_blocks(Program& program, const std::map<int, int>& widths) {
    const auto widen = [&](Value& value) {
        if (value.space != Space::arena || !widths.contains(value.block)) return;
        Tensor& layout = value.layout;
        layout.stride = widths.at(value.block);
        program.blocks[value.block].bytes = layout.pixels() * layout.stride * size_of(layout.type);
    };
    for_each_value(program, widen);
}

}  // namespace

// Only a convolution writes the new channels of its output. They are zero, as the new filters are, and stay
// so when the delta takes the output's place.
void pad_channels(Program& program, int channels, bool filters) {
    const Value input = program.input;
    const std::map<int, int> widths = padded_blocks(program, channels, filters);
    widen_blocks(program, widths);
    std::map<int, Value> kernels;  // by layer
    std::vector<Step> steps;
    for (Step& step : program.steps) {
        auto* convolve = step.as<op::Convolve>();
        const ConvolutionShape own = convolve != nullptr ? convolve->shape : ConvolutionShape{};
        if (convolve != nullptr && own.groups == 1) {
            if (convolve->input == input && widths.contains(input.block))
                convolve->shape.channels = convolve->input.layout.channels = widths.at(input.block);
            if (widths.contains(convolve->output.block))
                convolve->shape.filters = convolve->output.layout.channels =
                    widths.at(convolve->output.block);
        }
        if (convolve == nullptr || convolve->shape == own) {
            steps.push_back(std::move(step));
        } else if (convolve->pass == ConvolutionPass::backward_kernel) {
            const op::Accumulate accumulate = round_kernel_delta(program, *convolve, own);
            steps.insert(steps.end(), {step, {accumulate, step.part}});
        } else {
            Value& kernel = kernels[step.part.layer];
            if (!kernel) {
                kernel = new_kernel(program, convolve->shape);
                steps.push_back({op::Pad{by_cells(convolve->kernel, own), kernel}, step.part});
            }
            convolve->kernel = kernel;
            steps.push_back(std::move(step));
        }
    }
    program.steps = std::move(steps);
}

void accumulate_once(Program& program) {
    op::Accumulate all;
    StepPart last;
    for (Step& step : program.steps) {
        op::Accumulate own;
        if (auto* convolve = step.as<op::Convolve>(); convolve != nullptr &&
                                                      convolve->pass == ConvolutionPass::backward_kernel &&
                                                      !convolve->shape.rounded_kernel_delta) {
            own = round_kernel_delta(program, *convolve, ConvolutionShape(convolve->shape));
        } else if (const auto* accumulate = step.as<op::Accumulate>()) {
            own = *accumulate;
            step.operation = op::Nothing{};
        } else {
            continue;
        }
        all.terms.insert(all.terms.end(), own.terms.begin(), own.terms.end());
        all.sums.insert(all.sums.end(), own.sums.begin(), own.sums.end());
        last = step.part;
    }
    drop_merged_steps(program);
    if (!all.terms.empty()) program.steps.push_back({all, last});
}

}  // namespace stoker
