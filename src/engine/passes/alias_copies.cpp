#include "engine/passes/passes.h"

namespace stoker {

void alias_copies(Program& program) {
    std::vector<Value> homes(program.blocks.size());
    for (Step& step : program.steps) {
        const auto* copy = step.as<op::Convert>();
        if (copy == nullptr || !copy->may_alias || copy->x.layout.type != copy->y.layout.type ||
            !program.is_whole(copy->x) || program.blocks[copy->x.block].pinned || homes[copy->x.block])
            continue;
        homes[copy->x.block] = copy->y;
        step.operation = op::Nothing{};
    }
    drop_merged_steps(program);

    const auto move_home = [&](Value& value) {
        while (value.space == Space::arena && homes[value.block]) {
            const Value& home = homes[value.block];
            value.block = home.block;
            value.offset += home.offset;
            value.layout.stride = home.layout.stride;
        }
    };
    for_each_value(program, move_home);
}

}  // namespace stoker
