#include "train/divergence.h"

#include "stoker/base/console.h"

namespace stoker {
namespace {

constexpr int kMostReturns = 4;
constexpr float kRateCut = 0.5F;
/// So many overflows in a row are no longer the loss scale finding its level.
constexpr int kMostSkipsInARow = 50;
/// A loss can explode for a while before it overflows, and a checkpoint from that time would be worthless.
constexpr float kLargestJump = 1e4F;

}  // namespace

std::string DivergenceGuard::symptom(const StepFigures& figures, float average_loss) const {
    if (figures.skips_in_a_row >= kMostSkipsInARow) return "the gradients are still not finite";
    // In fp16 the forward pass can overflow too, and one such batch does not mean divergence.
    if (!is_finite(figures.loss))
        return type_ == DataType::f16 && figures.skips_in_a_row > 0 ? "" : "the loss is not finite";
    if (average_loss > 0 && figures.loss > kLargestJump * (average_loss + 1))
        return fmt::format("the loss has jumped from {:.3g} to {:.3g}", average_loss, figures.loss);
    return "";
}

void DivergenceGuard::remember(const RunState& run, std::shared_ptr<const Parameters> parameters) {
    good_.push_back({run, std::move(parameters)});
    if (good_.size() > 2) good_.pop_front();
    latest_was_tried_ = false;
}

Checkpoint DivergenceGuard::fall_back(const RunState& now, int iteration, std::string_view symptom) {
    if (now.divergences >= kMostReturns) {
        throw SharedError(
            fmt::format("training diverged {} times, now at {:g} times the cfg's rate: at iteration {} {}. "
                        "Run `darknet detector check`, lower learning_rate or lengthen "
                        "burn_in{}{}, and go on with -resume.",
                        now.divergences + 1, now.schedule.caution, iteration, symptom,
                        now.schedule.scale > 1 ? ", try -lr_scale sqrt" : "",
                        type_ == DataType::f16 ? ", try -precision bf16 or fp32" : ""));
    }
    // The trouble may have begun before the latest state.
    if (std::exchange(latest_was_tried_, true) && good_.size() > 1) good_.pop_back();
    Checkpoint back = good_.back();
    back.run.map = now.map;  // `_best` stays as it is
    back.run.divergences = now.divergences + 1;
    back.run.schedule = back.run.schedule.restarted(back.run.iteration);
    back.run.schedule.caution = now.schedule.caution * kRateCut;
    print_warning(
        "training diverged: at iteration {} {}. Returning to iteration {}, with {:g} times the cfg's rate "
        "from there on.",
        iteration, symptom, back.run.iteration, back.run.schedule.caution);
    return back;
}

}  // namespace stoker
