#include <algorithm>

#include "engine/passes/gpu_training.h"
#include "stoker/base/error.h"

namespace stoker {
namespace {

/// Moves a convolution's input, or that input's delta, to `place`, if the back end can run it there.
bool move_input(op::Convolve& convolve, const Value& place, bool adds, Backend& backend) {
    const size_t pack = 16 / size_of(place.layout.type);
    if (place.offset % pack != 0 || (!place.layout.dense() && place.layout.stride % pack != 0)) return false;
    ConvolutionShape shape = convolve.shape;
    shape.input_stride = place.layout.dense() ? 0 : place.layout.stride;
    shape.adds_input_delta = adds;
    try {
        backend.convolution(shape, convolve.pass);
    } catch (const Error&) {
        return false;  // it has no engine for this
    }
    convolve.shape = shape;
    convolve.input = place;
    return true;
}

/// How often the steps from `first` on read or write any channel of `value`.
size_t uses_from(Program& program, size_t first, const Value& value) {
    const auto overlaps = [&](const Value* other) {
        return other->space == Space::arena && other->block == value.block &&
               other->offset < value.offset + value.channels() &&
               value.offset < other->offset + other->channels();
    };
    size_t count = 0;
    for (size_t index = first; index < program.steps.size(); ++index) {
        const Operands operands = program.steps[index].operands();
        count += std::ranges::count_if(operands.reads, overlaps) +
                 std::ranges::count_if(operands.writes, overlaps);
    }
    return count;
}

/// Has convolutions add their terms to the sum's first, where nothing else needs that any more.
void add_to_first_term(Program& program, op::Sum& sum, Backend& backend) {
    for (size_t term = 1; term < sum.terms.size();) {
        const Uses uses(program);
        const int block = sum.terms[term].block;
        const size_t writer = uses.writers[block].empty() ? SIZE_MAX : uses.writers[block].back();
        auto* convolve = step_as<op::Convolve>(program, writer);
        if (convolve != nullptr && convolve->pass == ConvolutionPass::backward_input &&
            !convolve->shape.adds_input_delta && convolve->input == sum.terms[term] &&
            uses.readers[block].size() == 1 && uses_from(program, writer, sum.terms[0]) == 1 &&
            move_input(*convolve, sum.terms[0], true, backend)) {
            sum.terms.erase(sum.terms.begin() + static_cast<ptrdiff_t>(term));
        } else {
            ++term;
        }
    }
}

/// If a block is only copied together from one run of channels, its readers read those instead.
void skip_copies(Program& program, int block) {
    const Uses uses(program);
    Value source;
    for (const size_t writer : uses.writers[block]) {
        const auto* copy = step_as<op::Sum>(program, writer);
        if (copy == nullptr || copy->terms.size() != 1 || copy->terms[0].offset < copy->y.offset) return;
        Value start = copy->terms[0];
        start.offset -= copy->y.offset;
        if (source && (start.block != source.block || start.offset != source.offset)) return;
        source = start;
    }
    const std::vector<size_t>& changes = uses.writers[source.block];
    if (changes.empty() || changes.back() > uses.writers[block].front()) return;
    for (const size_t writer : uses.writers[block]) program.steps[writer].operation = op::Nothing{};
    for (const size_t reader : uses.readers[block]) {
        for (Value* value : program.steps[reader].operands().reads) {
            if (value->space != Space::arena || value->block != block) continue;
            value->block = source.block;
            value->offset += source.offset;
            value->layout.stride = source.layout.stride;
        }
    }
}

}  // namespace

void add_deltas_in_place(Program& program, Backend& backend) {
    for (Step& step : program.steps) {
        auto* sum = step.as<op::Sum>();
        if (sum == nullptr || step.part.work == Work::forward) continue;
        add_to_first_term(program, *sum, backend);
        skip_copies(program, sum->y.block);
    }
    drop_merged_steps(program);
}

void convolve_slices(Program& program, Backend& backend) {
    for (Step& step : program.steps) {
        auto* convolve = step.as<op::Convolve>();
        if (convolve != nullptr && convolve->pass != ConvolutionPass::backward_input &&
            !convolve->input.layout.dense())
            move_input(*convolve, convolve->input, false, backend);
    }
}

}  // namespace stoker
