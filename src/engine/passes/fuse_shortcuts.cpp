#include "engine/passes/gpu_training.h"

namespace stoker {

void fuse_shortcuts(Program& program) {
    const Uses uses(program);
    for (size_t index = 0; index < program.steps.size(); ++index) {
        const auto* normalize = step_as<op::Normalize>(program, index);
        const auto* sum = step_as<op::Sum>(program, index + 1);
        if (normalize == nullptr || sum == nullptr || sum->terms.size() != 2 ||
            sum->terms[0] != normalize->y || uses.readers[normalize->y.block].size() > 1)
            continue;
        const op::NormalizeAndAdd fused{normalize->x, sum->terms[1], sum->y, normalize->norm};
        program.steps[index].operation = fused;
        program.steps[index + 1].operation = op::Nothing{};
    }
    drop_merged_steps(program);
}

}  // namespace stoker
