#include "project/recipes.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "project/choice.h"
#include "stoker/base/error.h"
#include "stoker/train/schedule.h"

namespace stoker {
namespace {

constexpr size_t kNet = 0;
/// The batch that published learning rates are meant for.
constexpr int kPublishedBatch = 64;

/// A small set gains more from many updates than from large ones.
int batch_for(size_t images) {
    return images < 2'000 ? 16 : images < 10'000 ? 32 : kPublishedBatch;
}

int in_hundreds(double iterations) {
    return 100 * static_cast<int>(std::ceil(std::min(iterations, 1e9) / 100));
}

RecipeLength modern_length(const RecipeInput& input) {
    constexpr double kEpochs = 100, kFewestIterations = 2000;
    RecipeLength run{.batch = input.batch.value_or(input.images < 500 ? 8 : batch_for(input.images))};
    run.iterations = input.iterations.value_or(
        in_hundreds(std::max(kFewestIterations, kEpochs * static_cast<double>(input.images) / run.batch)));
    return run;
}

void write_length(CfgEditor& cfg, RecipeLength run, double rate, int burn_in) {
    cfg.set(kNet, "batch", std::to_string(run.batch));
    cfg.set(kNet, "learning_rate", fmt::format("{:.7f}", rate));
    cfg.set(kNet, "burn_in", std::to_string(burn_in));
    cfg.set(kNet, "max_batches", std::to_string(run.iterations), "The length of the run, in iterations");
}

}  // namespace

RecipeLength write_darknet_recipe(CfgEditor& cfg, const RecipeInput& input) {
    if (input.published.optimizer.decoupled) {
        fail(
            "this cfg has the modern recipe, and Darknet's rate and loss cannot be recovered from it. With "
            "-recipe darknet, give -model a template's name or a cfg for Darknet.");
    }
    RecipeLength run{.batch = input.batch.value_or(batch_for(input.images))};
    // Darknet's rule of thumb, as far as the set can bear it, and the 300 epochs that training without a
    // backbone needs.
    const double epoch = static_cast<double>(input.images) / run.batch;
    run.iterations = input.iterations.value_or(
        in_hundreds(std::max({6000.0, 2000 * std::min<double>(input.classes, epoch), 300 * epoch})));
    const auto after = [&](double share) { return std::max(1L, std::lround(share * run.iterations)); };
    const int published_batch = input.published.batch() > 1 ? input.published.batch() : kPublishedBatch;
    const double rate = input.published.schedule.learning_rate * std::sqrt(1.0 * run.batch / published_batch);

    write_length(cfg, run, rate, std::min(1000, run.iterations / 10));
    cfg.set(kNet, "policy", "steps");
    cfg.set(kNet, "steps", fmt::format("{},{}", after(0.8), after(0.9)), "80% and 90% of max_batches");
    cfg.set(kNet, "scales", "0.1,0.1");
    return run;
}

RecipeLength write_modern_recipe(CfgEditor& cfg, const RecipeInput& input) {
    // Adam moves every weight by about the rate, so a wider layer needs a lower one.
    constexpr double kRate = 0.008, kSmallNetwork = 500'000;
    const double rate =
        kRate * std::sqrt(std::min(1.0, kSmallNetwork / static_cast<double>(input.parameters)));
    const RecipeLength run = modern_length(input);

    write_length(cfg, run, rate, std::min(500, run.iterations / 20));
    for (const char* key : {"steps", "scales", "sgdr_cycle", "ema_alpha"}) cfg.remove(kNet, key);
    cfg.set(kNet, "power", "1", "The rate rises evenly during burn_in");
    cfg.set(kNet, "policy", "sgdr", "It then falls along a cosine, to the end of the run");
    cfg.set(kNet, "learning_rate_min", "0.00001");
    cfg.set(kNet, "optimizer", "adamw", "The next keys are Stoker's own. Darknet and OpenCV pass over them.");
    cfg.set(kNet, "adamw_decay", "0.05");
    cfg.set(kNet, "weight_average", "0.998");
    cfg.set(kNet, "head_priors", "1");
    cfg.set(kNet, "mosaic_off", "0.15");
    return run;
}

void write_modern_head(CfgEditor& cfg, size_t head, size_t convolution) {
    cfg.set(convolution, "activation", "linear");
    for (const char* key : {"new_coords", "focal_loss", "objectness_smooth", "max_delta"})
        cfg.remove(head, key);
    cfg.set(head, "loss", "dense", "Stoker's own loss");
    cfg.set(head, "scale_x_y", "2", "A box can reach into the next cells, so three cells learn each object");
    cfg.set(head, "iou_loss", "ciou");
    cfg.set(head, "iou_thresh", "0.3");
    cfg.set(head, "iou_normalizer", "2");
    cfg.set(head, "obj_normalizer", "1");
    cfg.set(head, "cls_normalizer", "1");
}

RecipeLength fit_own_recipe(CfgEditor& cfg, const RecipeInput& input) {
    const RecipeLength run = modern_length(input);
    const ScheduleSettings& schedule = input.published.schedule;
    write_length(cfg, run, schedule.learning_rate, std::min(schedule.burn_in, run.iterations / 10));
    cfg.remove(kNet, "sgdr_cycle");  // without it, one cycle is the whole run
    if (schedule.policy == Policy::steps && schedule.max_batches > 0)
        cfg.set(kNet, "steps",
                fmt::format("{}", fmt::join(with_length(schedule, run.iterations).steps, ",")));
    return run;
}

void write_fine_tuning(CfgEditor& cfg, int backbone) {
    cfg.set(kNet, "backbone", std::to_string(backbone), "The pretrained layers that come before the neck");
    for (const auto& [key, value] : fine_tuning_keys()) cfg.set(kNet, key, value);
}

void remove_fine_tuning(CfgEditor& cfg) {
    for (const char* key : {"backbone", "backbone_rate", "frozen_start", "frozen_layers"})
        cfg.remove(kNet, key);
}

}  // namespace stoker
