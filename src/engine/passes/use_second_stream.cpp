#include <algorithm>
#include <deque>

#include "engine/passes/gpu_training.h"

namespace stoker {
namespace {

/// How far the second stream may fall behind. Each step on it holds a layer's input and delta in memory.
constexpr size_t kMostBeside = 4;

struct Beside {
    int ticket;
    std::vector<Value> reads, writes;
};

bool meets(const std::vector<Value*>& some, const std::vector<Value>& others) {
    return std::ranges::any_of(some, [&](const Value* a) {
        return std::ranges::any_of(others, [&](const Value& b) {
            return a->space == b.space &&
                   (a->space == Space::arena ? a->block == b.block : a->offset == b.offset);
        });
    });
}

}  // namespace

void use_second_stream(Program& program) {
    std::vector<Step> steps;
    std::deque<Beside> running;
    const auto rejoin = [&](size_t count, StepPart part) {
        if (count == 0) return;
        op::Rejoin step{running[count - 1].ticket, {}};
        for (; count > 0; --count, running.pop_front()) {
            for (const std::vector<Value>* values : {&running[0].reads, &running[0].writes})
                step.held.insert(step.held.end(), values->begin(), values->end());
        }
        steps.push_back({std::move(step), part});
    };
    int tickets = 0;
    for (Step& step : program.steps) {
        auto* convolve = step.as<op::Convolve>();
        const bool goes_beside = convolve != nullptr && convolve->pass == ConvolutionPass::backward_kernel;
        const Operands operands = step.operands();
        size_t awaited = goes_beside && running.size() == kMostBeside ? 1 : 0;
        for (size_t i = 0; i < running.size(); ++i) {
            if (meets(operands.reads, running[i].writes) || meets(operands.writes, running[i].writes) ||
                meets(operands.writes, running[i].reads))
                awaited = i + 1;
        }
        rejoin(awaited, step.part);
        if (goes_beside) {
            convolve->ticket = tickets++;
            Beside& beside = running.emplace_back(Beside{convolve->ticket, {}, {}});
            for (const Value* value : operands.reads) beside.reads.push_back(*value);
            for (const Value* value : operands.writes) beside.writes.push_back(*value);
        }
        steps.push_back(std::move(step));
    }
    if (!running.empty()) rejoin(running.size(), steps.back().part);
    program.steps = std::move(steps);
}

}  // namespace stoker
