#include "engine/network.h"

#include <algorithm>
#include <climits>

#include "engine/passes/gpu_training.h"
#include "engine/passes/quantize.h"
#include "stoker/backend/gpu_training.h"
#include "stoker/base/bytes.h"

namespace stoker {
namespace {

Cost cost_of(Step step) {
    Cost cost;
    const Operands operands = step.operands();
    for (const auto* values : {&operands.reads, &operands.writes}) {
        for (const Value* value : *values) cost.bytes += static_cast<double>(value->layout.bytes());
    }
    if (const auto* single = step.as<op::Convolve>()) cost.operations = count_operations(single->shape);
    if (const auto* fused = step.as<op::ConvolveBackward>())
        cost.operations =
            count_operations(fused->shape) * (fused->kernel_delta && fused->input_delta ? 2 : 1);
    return cost;
}

}  // namespace

Network::Network(Backend& backend, const Model& model, const NetworkOptions& options)
    : program_(emit_program(model, options.program)),
      backbone_(model.net.fine_tune.backbone),
      launches_early_(options.paths.has(TrainingPath::early_launches)) {
    for (const Layer& layer : model.layers) kinds_.push_back(layer.kind);
    std::vector<PackedLayer> in_integers;
    if (options.calibration != nullptr)
        in_integers = quantize(program_, backend, model, *options.calibration);
    if (options.program.training) {
        packed_layers_ = fuse_frozen(program_, backend, options.folded_layers);
        fuse_backward(program_, backend);
        normalize_on_read(program_, backend);
        join_deltas(program_);
        recompute_inputs(program_, options.recompute_from);
    } else if (!options.unfused) {
        packed_layers_ = fuse_inference(program_, backend);
        if (const ChainPlanner* planner = backend.chain_planner(); planner != nullptr && !options.keep_layers)
            chains_ = chain_layers(program_, *planner);
    }
    append_packed(program_, std::move(in_integers), packed_bytes(), packed_layers_);
    const bool fuses_on_gpu = backend.gpu_inference() != nullptr;
    if (fuses_on_gpu && !options.keep_layers) absorb_endings(program_);
    if (options.from_bytes) take_bytes(program_);
    alias_copies(program_);
    take_paths(backend, options.paths);
    if (fuses_on_gpu) lay_out_fused(program_, packed_layers_);
    plan_convolutions(program_, backend);
    if (options.paths.has(TrainingPath::second_stream)) use_second_stream(program_);
    plan_memory(model, options);
}

void Network::take_paths(Backend& backend, TrainingPaths paths) {
    using enum TrainingPath;
    if (paths.has(fused_shortcuts)) fuse_shortcuts(program_);
    if (paths.has(deltas_in_place)) add_deltas_in_place(program_, backend);
    const int channels = paths.has(input_of_8) ? 8 : paths.has(input_of_4) ? 4 : 0;
    if (channels > 0 || paths.has(padded_filters))
        pad_channels(program_, channels, paths.has(padded_filters));
    if (paths.has(slices)) convolve_slices(program_, backend);
    if (paths.has(one_accumulation)) accumulate_once(program_);
}

void Network::plan_memory(const Model& model, const NetworkOptions& options) {
    const Uses uses(program_);
    for (size_t index = 0; index < program_.blocks.size(); ++index) {
        MemoryBlock& block = blocks_.emplace_back(MemoryBlock{.bytes = program_.blocks[index].bytes});
        for (const std::vector<size_t>* steps : {&uses.readers[index], &uses.writers[index]}) {
            if (steps->empty()) continue;
            block.first_step = std::min(block.first_step, static_cast<int>(steps->front()));
            block.last_step = std::max(block.last_step, static_cast<int>(steps->back()));
        }
    }
    MemoryBlock& input = blocks_[program_.input.block];
    input.first_step = 0;
    input.last_step = std::max(input.last_step, 0);
    for (size_t index = 0; index < model.layers.size(); ++index) {
        const bool is_result = !options.program.training && model.layers[index].as<Head>() != nullptr;
        MemoryBlock& block = blocks_[program_.outputs[index].block];
        if ((is_result || options.keep_layers) && block.first_step <= block.last_step)
            block.last_step = INT_MAX;
    }
    arena_bytes_ = place_blocks(blocks_);
}

uint64_t Network::hash() const {
    std::string text = format_program(program_);
    for (const Program::Block& block : program_.blocks) text += fmt::format(" {}", block.bytes);
    return hash_bytes(text);
}

size_t Network::packed_bytes() const {
    return packed_layers_.empty()
               ? 0
               : packed_layers_.back().packed.offset + packed_layers_.back().plan->packed_bytes();
}

std::vector<const FusedConvolution*> Network::fused_convolutions() const {
    std::vector<const FusedConvolution*> plans;
    plans.reserve(packed_layers_.size());
    for (const PackedLayer& layer : packed_layers_) plans.push_back(layer.plan.get());
    return plans;
}

Tensor Network::locate(const Value& value, const Bindings& b) const {
    Tensor tensor = value.layout;
    void* start = nullptr;
    switch (value.space) {
        case Space::none: return tensor;
        case Space::arena:
            start = b.input != nullptr && value.block == program_.input.block
                        ? b.input
                        : b.arena + blocks_[value.block].offset;
            break;
        case Space::weights: start = b.weights; break;
        case Space::working_weights: start = b.working_weights; break;
        case Space::deltas: start = b.deltas; break;
        case Space::constants: start = b.constants; break;
        case Space::packed_weights: start = b.packed_weights; break;
    }
    tensor.data = static_cast<std::byte*>(start) + value.offset * size_of(tensor.type);
    return tensor;
}

void Network::pack_weights(const Bindings& b) const {
    for (const PackedLayer& layer : packed_layers_)
        layer.plan->pack(b.weights + layer.kernel.offset, b.weights + layer.bias.offset,
                         locate(layer.packed, b).data);
}

void Network::load_pixels(const Bindings& bindings, const void* pixels, float factor) const {
    Tensor y = locate(program_.input, bindings);
    const Tensor x =
        dense_tensor(const_cast<void*>(pixels), DataType::u8, y.images, y.height, y.width, y.channels);
    if (y.dense()) return bindings.backend->convert(x, y, factor, nullptr);
    y.channels = y.stride;
    bindings.backend->gpu_training()->pad(x, y, factor);
}

void Network::run(const Bindings& bindings, StepProfile* profile) const {
    if (GpuTraining* gpu = bindings.backend->gpu_training()) gpu->launch_early(launches_early_);
    Bindings of_backbone = bindings;
    if (bindings.backbone_step != nullptr) of_backbone.step = bindings.backbone_step;
    bindings.backend->keep_threads_awake([&] {
        for (const Step& step : program_.steps) {
            run_step(step.operation, *this, step.part.layer < backbone_ ? of_backbone : bindings);
            if (profile != nullptr) profile->add(step.part, cost_of(step));
        }
    });
}

}  // namespace stoker
