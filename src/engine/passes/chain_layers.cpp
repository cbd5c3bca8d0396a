#include "engine/passes/chain_layers.h"

#include "engine/passes/passes.h"

namespace stoker {
namespace {

/// The best way through the steps from one on.
struct Grouping {
    size_t saved_bytes = 0;            ///< Of the tensors that are never written.
    std::unique_ptr<FusedChain> plan;  ///< Null if that step stays as it is.
    op::RunChain step{};
    size_t steps = 1;
};

class ChainFinder {
public:
    ChainFinder(Program& program, const ChainPlanner& planner)
        : program_(program), planner_(planner), uses_(program) {}

    /// From the end, as a layer could close one chain or open the next, and should do what saves more.
    std::vector<Grouping> choose() {
        std::vector<Grouping> choices(program_.steps.size() + 1);
        for (size_t first = program_.steps.size(); first-- > 0;) {
            choices[first].saved_bytes = choices[first + 1].saved_bytes;
            consider_chains_from(first, choices);
        }
        return choices;
    }

private:
    bool is_read_once(const Value& value) const {
        return program_.is_whole(value) && uses_.readers[value.block].size() == 1 &&
               uses_.writers[value.block].size() == 1;
    }

    void consider_chains_from(size_t first, std::vector<Grouping>& choices) {
        const auto* head = step_as<op::ConvolvePacked>(program_, first);
        std::vector<ChainLink> links;
        size_t saved_bytes = 0;
        const auto consider = [&](const Value& addend, const Value& y) {
            const size_t steps = links.size() + (addend ? 1 : 0);
            const size_t saved = saved_bytes + choices[first + steps].saved_bytes;
            if (saved <= choices[first].saved_bytes) return;
            std::unique_ptr<FusedChain> plan = planner_.plan(links, static_cast<bool>(addend));
            if (!plan) return;
            const op::RunChain step{plan.get(), head->x, addend, head->packed, y, {}};
            choices[first] = {saved, std::move(plan), step, steps};
        };
        for (const auto* link = head; link != nullptr && links.size() < ChainPlanner::kMostLinks;) {
            links.push_back({link->plan, link->packed.offset - head->packed.offset});
            if (links.size() > 1) consider({}, link->y);
            if (!is_read_once(link->y)) return;
            saved_bytes += link->y.layout.bytes();
            const auto* sum = step_as<op::Sum>(program_, first + links.size());
            if (sum != nullptr && sum->terms.size() == 2 &&
                (sum->terms[0] == link->y || sum->terms[1] == link->y))
                consider(sum->terms[sum->terms[0] == link->y ? 1 : 0], sum->y);
            const auto* next = step_as<op::ConvolvePacked>(program_, first + links.size());
            link = next != nullptr && next->x == link->y ? next : nullptr;
        }
    }

    Program& program_;
    const ChainPlanner& planner_;
    Uses uses_;
};

}  // namespace

std::vector<std::unique_ptr<FusedChain>> chain_layers(Program& program, const ChainPlanner& planner) {
    std::vector<Grouping> choices = ChainFinder(program, planner).choose();
    std::vector<std::unique_ptr<FusedChain>> chains;
    for (size_t first = 0; first < program.steps.size(); first += choices[first].steps) {
        Grouping& choice = choices[first];
        if (!choice.plan) continue;
        choice.step.workspace = program.new_bytes(choice.plan->workspace_bytes());
        program.steps[first].operation = choice.step;
        for (size_t i = 1; i < choice.steps; ++i) program.steps[first + i].operation = op::Nothing{};
        chains.push_back(std::move(choice.plan));
    }
    drop_merged_steps(program);
    return chains;
}

}  // namespace stoker
