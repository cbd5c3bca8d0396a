#include "engine/memory_plan.h"
#include "engine/passes/passes.h"

namespace stoker {
namespace {

/// `wanted` judges a convolution's layer and the normalization that follows it.
template <typename Predicate>
std::vector<PackedLayer> fuse_where(Program& program, Backend& backend, Predicate wanted) {
    const Uses uses(program);
    std::vector<PackedLayer> layers;
    size_t packed_bytes = 0;
    for (size_t index = 0; index < program.steps.size(); ++index) {
        const auto* convolve = step_as<op::Convolve>(program, index);
        const auto* ending = step_as<op::Normalize>(program, index + 1);
        if (convolve == nullptr || ending == nullptr || ending->x != convolve->output ||
            !wanted(program.steps[index].part.layer, ending->norm) || !ending->norm.bias ||
            uses.readers[ending->x.block].size() > 1)
            continue;
        std::unique_ptr<FusedConvolution> plan = backend.fuse(convolve->shape, ending->norm.activation);
        if (!plan) continue;

        const Value packed{
            .space = Space::packed_weights, .offset = packed_bytes, .layout = {.type = DataType::u8}};
        packed_bytes += round_up(plan->packed_bytes(), kBlockAlignment);
        const op::ConvolvePacked fused{plan.get(), convolve->input, packed, ending->y,
                                       program.new_bytes(plan->workspace_bytes())};
        layers.push_back({std::move(plan), convolve->kernel, ending->norm.bias, packed});
        program.steps[index].operation = fused;
        program.steps[index + 1].operation = op::Nothing{};
    }
    drop_merged_steps(program);
    return layers;
}

}  // namespace

std::vector<PackedLayer> fuse_inference(Program& program, Backend& backend) {
    return fuse_where(program, backend, [](int /*layer*/, const op::Norm& norm) { return !norm.mean; });
}

std::vector<PackedLayer> fuse_frozen(Program& program, Backend& backend, int layers) {
    return fuse_where(program, backend, [&](int layer, const op::Norm& /*norm*/) { return layer < layers; });
}

}  // namespace stoker
