#include <map>
#include <tuple>

#include "engine/memory_plan.h"
#include "engine/passes/quantize.h"
#include "stoker/backend/integer_operations.h"
#include "stoker/model/calibration.h"

namespace stoker {
namespace {

void store_in_bytes(Program& program, const std::vector<LayerQuantization>& plan) {
    std::vector<bool> in_bytes(program.blocks.size());
    for (size_t layer = 0; layer < plan.size(); ++layer)
        in_bytes[program.outputs[layer].block] = plan[layer].gives_bytes;
    for (size_t block = 0; block < in_bytes.size(); ++block) {
        if (in_bytes[block]) program.blocks[block].bytes /= sizeof(float);
    }
    const auto retype = [&](Value& value) {
        if (value.space == Space::arena && in_bytes[value.block]) value.layout.type = DataType::u8;
    };
    for_each_value(program, retype);
}

}  // namespace

std::vector<PackedLayer> quantize(Program& program, Backend& backend, const Model& model,
                                  const Calibration& calibration) {
    const std::vector<LayerQuantization> plan = plan_quantization(model, calibration);
    store_in_bytes(program, plan);
    std::vector<Quantization> of_block(program.blocks.size(), kImageQuantization);
    for (size_t layer = 0; layer < plan.size(); ++layer) {
        if (const int block = program.outputs[layer].block; block != program.input.block)
            of_block[block] = plan[layer].output;
    }

    std::vector<PackedLayer> layers;
    std::map<std::tuple<int, size_t, int>, Value> rounded;
    std::vector<Step> steps;
    for (size_t index = 0; index < program.steps.size(); ++index) {
        Step& step = program.steps[index];
        const LayerQuantization& own = plan[step.part.layer];
        const auto* convolve = step.as<op::Convolve>();
        const auto* sum = step.as<op::Sum>();
        if (!own.is_integer || (convolve == nullptr && sum == nullptr)) {
            steps.push_back(std::move(step));
            continue;
        }
        const Value& y = program.outputs[step.part.layer];
        op::Norm ending;
        if (const auto* next = step_as<op::Normalize>(program, index + 1);
            next != nullptr && program.steps[index + 1].part.layer == step.part.layer) {
            ending = next->norm;
            ++index;
        }
        if (sum != nullptr) {
            const Value &a = sum->terms[0], &b = sum->terms[1];
            steps.push_back({op::QuantizedSum{a, b, y, of_block[a.block], of_block[b.block], own.output,
                                              ending.activation},
                             step.part});
            continue;
        }

        Value x = convolve->input;
        IntegerConvolution convolution{convolve->shape, ending.activation, of_block[x.block], own.output};
        convolution.shape.type = y.layout.type;
        if (x.layout.type != DataType::u8) {
            Value& bytes = rounded[{x.block, x.offset, x.channels()}];
            if (!bytes) {
                bytes = program.new_tensor(DataType::u8, x.layout.images,
                                           {x.channels(), x.layout.height, x.layout.width});
                steps.push_back({op::QuantizedSum{.a = x, .y = bytes, .of_y = convolution.input}, step.part});
            }
            x = bytes;
        }
        std::unique_ptr<FusedConvolution> fused = backend.integers()->plan(convolution);
        const Value packed{.space = Space::packed_weights, .layout = {.type = DataType::u8}};
        steps.push_back(
            {op::ConvolvePacked{fused.get(), x, packed, y, program.new_bytes(fused->workspace_bytes())},
             step.part});
        layers.push_back({std::move(fused), convolve->kernel, ending.bias, packed});
    }
    program.steps = std::move(steps);
    return layers;
}

void append_packed(Program& program, std::vector<PackedLayer> more, size_t bytes,
                   std::vector<PackedLayer>& layers) {
    auto layer = more.begin();
    for (Step& step : program.steps) {
        auto* convolve = step.as<op::ConvolvePacked>();
        if (layer == more.end() || convolve == nullptr || convolve->plan != layer->plan.get()) continue;
        convolve->packed.offset = layer->packed.offset = round_up(bytes, kBlockAlignment);
        bytes = layer->packed.offset + layer->plan->packed_bytes();
        layers.push_back(std::move(*layer++));
    }
}

}  // namespace stoker
