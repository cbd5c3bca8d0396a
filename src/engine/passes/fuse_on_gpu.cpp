#include <algorithm>

#include "engine/memory_plan.h"
#include "engine/passes/passes.h"

namespace stoker {

void take_bytes(Program& program) {
    Value& input = program.input;
    input.layout.type = DataType::u8;
    input.scale = 1.F / 255;
    program.blocks[input.block].bytes = input.layout.bytes();

    Value& converted = program.steps[0].as<op::Convert>()->x;
    converted = input;
    const Value image = program.steps[0].as<op::Convert>()->y;
    auto* first = step_as<op::ConvolvePacked>(program, 1);
    if (first == nullptr || first->x != image || Uses(program).readers[image.block].size() > 1) return;
    first->x = input;
    program.steps.erase(program.steps.begin());
}

void absorb_endings(Program& program) {
    const Uses uses(program);
    const auto is_read_once = [&](const Value& value) { return uses.readers[value.block].size() == 1; };
    for (size_t index = 0; index < program.steps.size(); ++index) {
        auto* layer = step_as<op::ConvolvePacked>(program, index);
        if (layer == nullptr) continue;
        size_t next = index + 1;
        const auto* sum = step_as<op::Sum>(program, next);
        if (sum != nullptr && sum->terms.size() == 2 && sum->terms[0] == layer->y && is_read_once(layer->y) &&
            program.is_whole(sum->y)) {
            layer->addend = sum->terms[1];
            layer->y = sum->y;
            program.steps[next++].operation = op::Nothing{};
        }
        const auto* copy = step_as<op::Convert>(program, next);
        if (copy != nullptr && copy->x == layer->y && copy->x.layout.type != DataType::f32 &&
            copy->y.layout.type == DataType::f32 && is_read_once(layer->y)) {
            layer->y = copy->y;
            program.steps[next].operation = op::Nothing{};
        }
    }
    drop_merged_steps(program);
}

void lay_out_fused(Program& program, std::span<const PackedLayer> layers) {
    // Every block starts on such a boundary.
    alignas(kBlockAlignment) static std::byte block[kBlockAlignment];
    const auto layout_of = [](const Value& value) {
        Tensor tensor = value.layout;
        if (value) tensor.data = block + value.offset * size_of(tensor.type) % kBlockAlignment;
        return tensor;
    };
    for (Step& step : program.steps) {
        const auto* fused = step.as<op::ConvolvePacked>();
        if (fused == nullptr) continue;
        const auto is_its = [&](const PackedLayer& layer) { return layer.plan.get() == fused->plan; };
        FusedConvolution& plan = *std::ranges::find_if(layers, is_its)->plan;
        plan.lay_out(layout_of(fused->x), layout_of(fused->addend), layout_of(fused->y));
        program.blocks[fused->workspace.block].bytes = plan.workspace_bytes();
    }
}

}  // namespace stoker
