#include "stoker/backend/chain.h"
#include "stoker/model/program.h"

namespace stoker {
namespace {

std::string window_text(const PoolWindow& w) {
    return fmt::format("{0}x{0}/{1},{2} offset {3}", w.size, w.stride_x, w.stride_y, w.offset);
}

std::string shape_text(const ConvolutionShape& s, const std::optional<op::Norm>& input_norm) {
    return fmt::format("{0}x{0}/{1},{2} padding {3} dilation {4} groups {5}{6}", s.size, s.stride_x,
                       s.stride_y, s.padding, s.dilation, s.groups,
                       input_norm ? fmt::format(", through {}", name_of(input_norm->activation)) : "");
}

/// An operation with its attributes.
struct Title {
    using Text = std::string;
    static const char* direction(bool backward) { return backward ? " backward" : ""; }

    Text operator()(const op::Nothing& /*o*/) const { return "nothing"; }
    Text operator()(const op::Convert& o) const {
        return fmt::format("convert, times {}", o.x.scale / o.y.scale);
    }
    Text operator()(const op::Sum& /*o*/) const { return "sum"; }
    Text operator()(const op::Multiply& /*o*/) const { return "multiply"; }
    Text operator()(const op::SumPixels& o) const { return fmt::format("sum pixels, times {}", o.factor); }
    Text operator()(const op::SumChannels& /*o*/) const { return "sum channels"; }
    Text operator()(const op::Resample& o) const { return fmt::format("resample, times {}", o.factor); }
    Text operator()(const op::Reorganize& o) const {
        return o.order == ReorgOrder::blocks ? "reorg3d" : "reorg";
    }
    Text operator()(const op::Dropout& o) const { return fmt::format("dropout {}", o.probability); }
    Text operator()(const op::MaxPool& o) const {
        return fmt::format("max pool{} {}", direction(o.backward), window_text(o.window));
    }
    Text operator()(const op::AveragePool& o) const {
        return fmt::format("average pool{} {}", direction(o.backward), window_text(o.window));
    }
    Text operator()(const op::MixWeights& o) const {
        return fmt::format("mix weights{}", direction(static_cast<bool>(o.factor_deltas)));
    }
    Text operator()(const op::Statistics& /*o*/) const { return "statistics"; }
    Text operator()(const op::Normalize& o) const {
        return fmt::format("normalize, {}", name_of(o.norm.activation));
    }
    Text operator()(const op::NormalizeBackward& o) const {
        return fmt::format("normalize backward, {}", name_of(o.norm.activation));
    }
    Text operator()(const op::Convolve& o) const {
        constexpr const char* kPasses[] = {"convolve", "input delta", "kernel delta"};
        return fmt::format("{} {}{}{}", kPasses[static_cast<int>(o.pass)], shape_text(o.shape, o.input_norm),
                           o.shape.adds_input_delta ? ", added" : "",
                           o.ticket < 0 ? "" : fmt::format(", beside as {}", o.ticket));
    }
    Text operator()(const op::ConvolveBackward& o) const {
        return "all deltas " + shape_text(o.shape, o.input_norm);
    }
    Text operator()(const op::ConvolvePacked& /*o*/) const { return "convolve with packed weights"; }
    Text operator()(const op::QuantizedSum& o) const {
        return o.b ? fmt::format("quantized sum, {}", name_of(o.activation)) : "quantize";
    }
    Text operator()(const op::Pad& o) const { return fmt::format("pad to {} channels", o.y.channels()); }
    Text operator()(const op::NormalizeAndAdd& o) const {
        return fmt::format("normalize, {}, and add", name_of(o.norm.activation));
    }
    Text operator()(const op::Rejoin& o) const { return fmt::format("wait for {}", o.ticket); }
    Text operator()(const op::Accumulate& /*o*/) const { return "add the kernels' deltas"; }
    Text operator()(const op::RunChain& o) const { return o.plan->describe(); }
    Text operator()(const op::SlotLoss& o) const { return fmt::format("loss of head {}", o.head_number); }
    Text operator()(const op::AlignedLoss& o) const {
        return fmt::format("task-aligned loss of {} scales", o.scales.size());
    }
    Text operator()(const op::Attend& o) const {
        return fmt::format("attend{}, {} heads", direction(static_cast<bool>(o.dy)), o.heads);
    }
};

/// Parameters are left out, as the layer's number names them.
std::string values_text(const Program& program, const std::vector<Value*>& values) {
    std::string text;
    for (const Value* v : values) {
        if (v->space != Space::arena || v->layout.count() == 0) continue;
        text += fmt::format(
            " v{}{}", v->block,
            program.is_whole(*v) ? "" : fmt::format("[{}:{}]", v->offset, v->offset + v->channels()));
    }
    return text;
}

}  // namespace

std::string format_program(Program program) {
    std::string text = " step layer  operation: what it reads -> what it writes\n";
    for (size_t index = 0; Step & step : program.steps) {
        const Operands operands = step.operands();
        text += fmt::format("{:5} {:5}  {}:{} ->{}\n", index++, step.part.layer,
                            std::visit(Title{}, step.operation), values_text(program, operands.reads),
                            values_text(program, operands.writes));
    }
    return text;
}

}  // namespace stoker
