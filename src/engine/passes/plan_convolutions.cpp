#include <map>
#include <tuple>

#include "engine/passes/passes.h"

namespace stoker {

void plan_convolutions(Program& program, Backend& backend) {
    std::map<std::tuple<int, size_t, int>, Value> dense_copies;
    std::vector<Step> steps;
    for (size_t index = 0; index < program.steps.size(); ++index) {
        Step& step = program.steps[index];
        const bool reads_slices =
            step.as<op::Convolve>() != nullptr && step.as<op::Convolve>()->shape.input_stride > 0;
        if (Value* input = ConvolvedInput(step).value;
            input != nullptr && !input->layout.dense() && !reads_slices) {
            Value& copy = dense_copies[{input->block, input->offset, input->channels()}];
            if (!copy) steps.push_back({op::Convert{*input, copy = program.new_like(*input)}, step.part});
            *input = copy;
        }
        if (auto* convolve = step.as<op::Convolve>()) {
            convolve->plan = &backend.convolution(convolve->shape, convolve->pass);
            convolve->workspace = program.new_bytes(convolve->plan->workspace_bytes());
            const auto* statistics = step_as<op::Statistics>(program, index + 1);
            if (statistics != nullptr && statistics->x == convolve->output &&
                convolve->plan->gathers_statistics()) {
                convolve->statistics = *statistics;
                convolve->statistics.x = {};
                ++index;
            }
        }
        steps.push_back(std::move(step));
    }
    program.steps = std::move(steps);
}

}  // namespace stoker
