#include "train/fine_tuning.h"

#include <algorithm>
#include <numeric>

#include "stoker/base/console.h"
#include "stoker/model/weights.h"
#include "train/settings.h"

namespace stoker {
namespace {

std::vector<int> match_job(const Job& job, const SavedNames& saved) {
    std::vector<int> places = match_classes(known_class_names(job), saved.names);
    places.resize(job.model.classes, -1);
    return places;
}

bool any_has_moved(std::span<const int> places) {
    for (int id = 0; id < std::ssize(places); ++id) {
        if (places[id] >= 0 && places[id] != id) return true;
    }
    return false;
}

bool is_whole_new_start(const Job& job, const TrainOptions& options) {
    return holds_whole_model(options.weights, job.model) && !find_head_layers(job.model).empty() &&
           (options.clear || read_images_seen(options.weights) == 0);
}

std::string list_kept(const FineTuning& plan) {
    constexpr size_t kShown = 10;
    std::vector<std::string> kept;
    for (const int id : plan.saved_classes) {
        if (id >= 0) kept.push_back(plan.names.names[id]);
    }
    if (const size_t count = kept.size(); count > kShown) {
        kept.resize(kShown);
        kept.push_back(fmt::format("{} more", count - kShown));
    }
    return list_in_words(kept);
}

std::string describe_classes(const FineTuning& plan) {
    const auto fresh = std::ranges::count(plan.saved_classes, -1);
    const SavedNames& names = plan.names;
    if (names.names.empty()) {
        return fresh == 0 ? "The classes are taken to be the same, and keep what they have learnt."
                          : "All classes start afresh. To keep what the weights know of some, give their "
                            "class names with -weights_names FILE.";
    }
    const std::string origin = names.is_guess
                                   ? fmt::format(
                                         "Their classes are assumed to be those of {}, going by their number "
                                         "(-weights_names FILE gives others).",
                                         names.source)
                                   : fmt::format("Their classes are those of {}.", names.source);
    if (fresh == std::ssize(plan.saved_classes))
        return origin + " None has a namesake here, so all classes start afresh.";
    return fmt::format("{} Kept by name: {}.{}", origin, list_kept(plan),
                       fresh == 0   ? ""
                       : fresh == 1 ? " The other class starts afresh."
                                    : fmt::format(" The other {} classes start afresh.", fresh));
}

}  // namespace

std::optional<FineTuning> plan_fine_tuning(const Job& job, const TrainOptions& options) {
    const std::optional<HeadSizes> other = find_other_heads(options.weights, job.model);
    if (!other && !is_whole_new_start(job, options)) return std::nullopt;
    FineTuning plan{.saved = other.value_or(head_sizes(job.model))};
    plan.names = find_saved_names(options.weights, plan.saved.classes, options.weights_names);
    plan.saved_classes = match_job(job, plan.names);
    if (plan.saved.classes != job.model.classes) return plan;

    // With as many classes, only names that are surely the weights' can show that their order is another.
    if (!plan.names.is_guess && any_has_moved(plan.saved_classes)) return plan;
    if (!other) return std::nullopt;
    plan.names = {};
    std::iota(plan.saved_classes.begin(), plan.saved_classes.end(), 0);
    return plan;
}

void load_for_fine_tuning(const FineTuning& plan, const Job& job, const Path& weights,
                          Parameters& parameters) {
    const Model& model = job.model;
    read_refitted_weights(weights, model, plan.saved, plan.saved_classes, parameters);
    print_note(
        "Fine-tuning {} from {} class{} to {}{}, from iteration 0. All {} layers are loaded, and the heads "
        "keep what they know of boxes.\n{}",
        to_text(weights), plan.saved.classes, plan.saved.classes == 1 ? "" : "es", model.classes,
        plan.saved.anchors == head_sizes(model).anchors ? "" : " and to other masks", model.layers.size(),
        describe_classes(plan));
}

}  // namespace stoker
