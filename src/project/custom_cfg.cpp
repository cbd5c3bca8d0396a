#include "project/custom_cfg.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <tuple>

#include "project/cfg_editor.h"
#include "project/choice.h"
#include "project/recipes.h"
#include "project/regularization.h"
#include "stoker/base/console.h"
#include "stoker/base/unicode.h"
#include "stoker/model/model.h"
#include "stoker/project/anchors.h"

namespace stoker {
namespace {

constexpr size_t kNet = 0;
constexpr Size kShippedSize{416, 416};

/// Pretrained heads keep their anchors if those fit the boxes this well.
constexpr double kGoodAnchorIou = 0.55;

/// Sets the keys of one cfg, step by step.
class Customiser {
public:
    Customiser(const Template& source, int classes)
        : source_(source), classes_(classes), editor_(source.text), heads_(find_heads(source)) {
        Diagnostics reported, diagnostics;
        const std::vector<Section> sections = parse_cfg(source.text, source.file, reported);
        SectionReader net(sections[kNet], diagnostics);
        published_ = read_net_settings(net);
        if (diagnostics.has_errors()) diagnostics.report();
        was_regularized_ = remove_regularization(editor_);
    }

    Model set_shapes(std::optional<Size> size) {
        const bool keeps_size = !source_.shipped || source_.name == "nano" || !source_.backbone().empty();
        recipe_.size = size.value_or(keeps_size ? Size{published_.width, published_.height} : kShippedSize);
        editor_.set(kNet, "width", std::to_string(recipe_.size.width));
        editor_.set(kNet, "height", std::to_string(recipe_.size.height));
        editor_.remove(kNet, "thresh");
        for (const HeadSection& head : heads_) {
            editor_.set(head.section, "classes", std::to_string(classes_));
            for (const Feeder& feeder : head.feeders)
                editor_.set(feeder.section, "filters",
                            std::to_string(feeder.rows.filters(classes_, head.anchors)));
            // Both describe the template's own classes.
            editor_.remove(head.section, "counters_per_class");
            editor_.remove(head.section, "map");
        }
        Model model = checked_model();
        letter_box_ = model.net.augment.letter_box;
        max_boxes_ = model.net.augment.max_boxes;
        for (HeadSection& head : heads_) {
            const int cells = model.layers[head.section - 1].shape.width;
            head.stride = (recipe_.size.width + cells / 2) / cells;
        }
        std::ranges::sort(heads_, {}, [](const HeadSection& head) {
            return std::tuple(head.stride, head.first_anchor, head.section);
        });
        return model;
    }

    void set_augmentation(const CfgPlan& plan) {
        if (!plan.mirrors) editor_.set(kNet, "flip", "0", "Some classes are each other's mirror images");
        recipe_.tile_scale = plan.tile_scale;
        if (plan.tile_scale > 0) {
            editor_.set(kNet, "tile", "1",
                        "The objects are small, so the network is shown parts of each photo");
            editor_.set(kNet, "tile_scale", fmt::format("{:g}", plan.tile_scale));
            editor_.remove(kNet, "mosaic_share");
        } else if (published_.augment.tile) {
            for (const char* key : {"tile", "tile_scale"}) editor_.remove(kNet, key);
        }
    }

    void set_anchors(std::span<const LabelledImage> training, const CfgPlan& plan, uint64_t seed) {
        std::vector<HeadSection> heads = heads_;
        std::erase_if(heads, [](const HeadSection& head) { return !head.traits.has_anchors; });
        const bool advises = plan.tile_scale == 0 && !plan.has_chosen_size;
        if (heads.empty() && !advises) return;  // measuring may open every image
        const std::vector<Anchor> boxes = plan.tile_scale > 0
                                              ? box_sizes_in_tiles(training, plan.tile_scale)
                                              : box_sizes(training, recipe_.size, letter_box_);
        if (advises) warn_of_small_boxes(boxes);
        if (heads.empty() || (plan.has_trained_heads && own_anchors_fit(boxes))) return;

        std::vector<int> strides, shares;
        int count = 0;
        bool can_move = true;
        for (const HeadSection& head : heads) {
            strides.push_back(head.stride);
            shares.push_back(head.anchors);
            count += head.anchors;
            for (const Feeder& feeder : head.feeders) can_move = can_move && feeder.rows.per_anchor;
        }
        // Anchors move only between heads of different strides.
        if (!can_move) std::ranges::fill(strides, 1);
        const AnchorFit fit = fit_anchors(boxes, count, seed);
        std::vector<float> sides;
        std::vector<std::string> pairs;
        for (const auto [w, h] : fit.anchors) {
            sides.push_back(std::sqrt(w * h));
            pairs.push_back(fmt::format("{:.0f},{:.0f}", std::max(w, 1.F), std::max(h, 1.F)));
        }
        recipe_.anchors = fmt::format("{}", fmt::join(pairs, ", "));
        recipe_.anchor_iou = fit.mean_iou;

        const std::vector<size_t> owners = assign_anchors(sides, strides, shares);
        for (size_t h = 0; h < heads.size(); ++h) {
            std::vector<int> mask;
            for (int anchor = 0; anchor < count; ++anchor) {
                if (owners[anchor] == h) mask.push_back(anchor);
            }
            set_head(heads[h], fit.anchors, mask);
        }
    }

    /// Boxes past `max` would be trained as background.
    void set_max_boxes(std::span<const LabelledImage> training) {
        constexpr size_t kLimit = 100'000;
        size_t most = 0;
        for (const LabelledImage& image : training) most = std::max(most, image.truths.size());
        if (most <= static_cast<size_t>(max_boxes_)) return;
        for (const HeadSection& head : heads_)
            editor_.set(head.section, "max", std::to_string(std::min(most, kLimit)),
                        "The most boxes in one image");
    }

    /// For heads without anchors, which otherwise take long to learn a rare class at all.
    void set_class_weights(std::span<const LabelledImage> training) {
        // The weights average 1, so a class of a few boxes must not take them all.
        constexpr size_t kMostImbalance = 32;
        std::vector<size_t> counts = count_boxes(training, classes_);
        const size_t least = std::ranges::max(counts) / kMostImbalance;
        for (size_t& count : counts) count = count > 0 ? std::max(count, least) : 0;
        for (const HeadSection& head : heads_) {
            if (head.traits.has_anchors || classes_ == 1) continue;
            editor_.set(head.section, "counters_per_class", fmt::format("{}", fmt::join(counts, ",")),
                        "A class with fewer boxes weighs more");
        }
    }

    void set_schedule(const CfgPlan& plan, const ProjectOptions& options) {
        RecipeInput input{published_,    plan.samples,      classes_, checked_model().trainable_count,
                          options.batch, options.iterations};
        const bool fine_tunes = options.modern && plan.backbone > 0;
        const bool has_own_recipe = options.modern && !source_.backbone().empty();
        if (fine_tunes) {
            const int batch = options.batch.value_or(fine_tuning_batch(plan.samples));
            input.batch = batch;
            input.iterations = options.iterations.value_or(fine_tuning_iterations(plan.samples, batch));
        }
        const RecipeLength run = has_own_recipe   ? fit_own_recipe(editor_, input)
                                 : options.modern ? write_modern_recipe(editor_, input)
                                                  : write_darknet_recipe(editor_, input);
        if (fine_tunes && !has_own_recipe) write_fine_tuning(editor_, plan.backbone);
        if (plan.is_from_scratch) remove_fine_tuning(editor_);
        recipe_.batch = run.batch;
        recipe_.iterations = run.iterations;
        recipe_.epochs = 1.0 * run.iterations * run.batch / static_cast<double>(plan.samples);
        if (plan.tile_scale == 0) {
            const bool is_shipped = has_own_recipe && (source_.shipped || source_.is_shipped_graft);
            if (is_shipped && published_.augment.mosaic_share == 0) add_long_run_keys();
            if (fine_tunes && (is_shipped || was_regularized_ || !has_own_recipe)) regularize();
        }
        editor_.set(kNet, "subdivisions", std::to_string(plan.is_undivided ? 1 : subdivisions()));
        if (!options.modern || has_own_recipe) return;
        for (const HeadSection& head : heads_) {
            if (head.traits.takes_dense_loss && head.feeders.size() == 1)
                write_modern_head(editor_, head.section, head.feeders[0].section);
        }
    }

    CustomCfg finish(const CfgPlan& plan) {
        checked_model();
        std::string heading = fmt::format(
            "# Made from {} by `darknet detector init`, which worked out the classes, the anchors and\n"
            "# the schedule for one data set. Any value may be changed.\n",
            source_.name);
        if (!plan.start.empty())
            heading += fmt::format("# Training starts from {}.\n", escape_controls(plan.start));
        if (source_.shipped && !source_.backbone().empty())
            heading += fmt::format("# backbone: {}\n", source_.backbone());
        editor_.heading() = heading + '\n' + (source_.shipped ? "" : editor_.heading());
        return {editor_.text(), recipe_};
    }

private:
    bool own_anchors_fit(std::span<const Anchor> boxes) const {
        const Model model = checked_model();
        std::vector<Anchor> anchors;
        for (size_t h = 0; h < model.heads.size(); ++h) {
            const AnchorHead* head = model.head(h).anchors();
            for (int slot = 0; head != nullptr && slot < head->mask_count; ++slot) {
                const Box anchor = anchor_box(*head, model.grid(h), head->mask[slot]);
                anchors.push_back({anchor.w * model.net.width, anchor.h * model.net.height});
            }
        }
        double sum = 0;
        for (const Anchor box : boxes) sum += best_iou(box, anchors);
        return sum >= kGoodAnchorIou * static_cast<double>(boxes.size());
    }

    void set_head(const HeadSection& head, std::span<const Anchor> anchors, const std::vector<int>& mask) {
        for (const Feeder& feeder : head.feeders) {
            editor_.set(feeder.section, "filters",
                        std::to_string(feeder.rows.filters(classes_, static_cast<int>(mask.size()))),
                        feeder.rows.per_anchor && feeder.rows.rows_per_class == 1
                            ? fmt::format("{} anchors * (classes + {})", mask.size(), feeder.rows.fixed_rows)
                            : "");
        }
        editor_.set(head.section, "classes", std::to_string(classes_), "As many as the .names file has");
        if (head.traits.anchors_in_cells) {
            std::vector<std::string> cells;
            cells.reserve(mask.size());
            for (const int k : mask) {
                cells.push_back(
                    fmt::format("{:.4f},{:.4f}", anchors[k].w / head.stride, anchors[k].h / head.stride));
            }
            editor_.set(head.section, "anchors", fmt::format("{}", fmt::join(cells, ", ")));
            editor_.set(head.section, "num", std::to_string(mask.size()));
            return;
        }
        editor_.set(head.section, "anchors", recipe_.anchors);
        editor_.set(head.section, "num", std::to_string(anchors.size()));
        editor_.set(head.section, "mask", fmt::format("{}", fmt::join(mask, ",")),
                    "This head's anchors, counted from 0");
    }

    double run_samples() const { return 1.0 * recipe_.iterations * recipe_.batch; }

    void add_long_run_keys() {
        for (const auto& [key, value] : long_run_keys(run_samples(), recipe_.epochs))
            editor_.set(kNet, key, value);
    }

    void regularize() {
        if (!would_overfit(run_samples(), recipe_.epochs)) return;
        add_regularization(editor_, checked_model().net.schedule.learning_rate,
                           recipe_.iterations / recipe_.epochs);
        print_line(
            "Recipe:    {:.0f} epochs would overfit, so samples vary more and the weights decay faster.",
            recipe_.epochs);
    }

    /// The fewest parts that need no more memory than the template's.
    int subdivisions() const {
        constexpr int kUsualMiniBatch = 8;  // for a template that is set up for inference
        const double published_pixels = 1.0 * published_.width * published_.height *
                                        (published_.batch() > 1 ? published_.mini_batch : kUsualMiniBatch);
        const double most_images = published_pixels / recipe_.size.width / recipe_.size.height;
        int parts = 1;
        for (int tried = 2; tried <= recipe_.batch / 2 && recipe_.batch > most_images * parts; ++tried) {
            if (recipe_.batch % tried == 0) parts = tried;
        }
        return parts;
    }

    void warn_of_small_boxes(std::span<const Anchor> boxes) const {
        constexpr int kSizeStep = 32, kLargestUsefulSide = 2048;
        const float least = heads_.front().stride / 2.F;
        std::vector<float> sides;
        sides.reserve(boxes.size());
        for (const auto [w, h] : boxes) sides.push_back(std::sqrt(w * h));
        std::ranges::sort(sides);
        const float tenth = sides[(sides.size() - 1) / 10];
        if (tenth >= least) return;
        // A little more than is needed, as a box on the very limit could be rounded below it.
        const auto enough = [&](int side) {
            return kSizeStep * std::ceil(1.001 * side * least / tenth / kSizeStep);
        };
        const double width = enough(recipe_.size.width), height = enough(recipe_.size.height);
        print_warning(
            "{:.0f}% of the boxes are under {:.0f} pixels at {} x {}, which is half of the network's finest "
            "cell, and "
            "will be hard to find. {}{}",
            100.0 * (std::ranges::lower_bound(sides, least) - sides.begin()) / std::ssize(sides), least,
            recipe_.size.width, recipe_.size.height,
            std::max(width, height) > kLargestUsefulSide
                ? "Run `init` again with -tile and another -name."
                : fmt::format("Run `init` again with -size {:.0f}x{:.0f} and another -name.", width, height),
            heads_.front().stride > 8 ? " -model yolov4-tiny-3l has finer cells." : "");
    }

    Model checked_model() const {
        Diagnostics all, errors;
        Model model = parse_model(editor_.text(), source_.file, all);
        if (!all.has_errors()) check_detector(model, all);
        // Training will give the warnings, with the new file's line numbers.
        for (const Finding& finding : all.findings()) {
            if (finding.is_error) errors.error(finding.where, "{}", finding.message);
        }
        errors.report();
        return model;
    }

    const Template& source_;
    int classes_;
    CfgEditor editor_;
    NetSettings published_;
    std::vector<HeadSection> heads_;
    bool letter_box_ = false;
    int max_boxes_ = 0;
    Recipe recipe_;
    bool was_regularized_ = false;  ///< The template is the cfg of an earlier long run.
};

}  // namespace

Model shaped_model(const Template& source, int classes, std::optional<Size> size) {
    return Customiser(source, classes).set_shapes(size);
}

CustomCfg customise(const Template& source, std::span<const LabelledImage> training, int classes,
                    const CfgPlan& plan, const ProjectOptions& options) {
    Customiser cfg(source, classes);
    cfg.set_shapes(options.size);
    cfg.set_anchors(training, plan, options.seed);
    cfg.set_max_boxes(training);
    cfg.set_class_weights(training);
    cfg.set_schedule(plan, options);
    cfg.set_augmentation(plan);
    return cfg.finish(plan);
}

std::vector<size_t> assign_anchors(std::span<const float> sides, std::span<const int> strides,
                                   std::span<const int> shares) {
    // Objects that span under two cells crowd each other out of them, so such anchors move to a finer head.
    constexpr float kLeastCells = 2;
    std::vector<size_t> owners;
    size_t published_end = 0;
    for (size_t head = 0; head + 1 < strides.size(); ++head) {
        published_end += shares[head];
        const size_t last_allowed = sides.size() - (strides.size() - 1 - head);  // each later head keeps one
        size_t end = std::max(published_end, owners.size() + 1);
        const bool next_is_coarser = strides[head + 1] > strides[head];
        while (next_is_coarser && end < last_allowed && sides[end] < kLeastCells * strides[head + 1]) ++end;
        owners.resize(end, head);
    }
    owners.resize(sides.size(), strides.size() - 1);
    return owners;
}

}  // namespace stoker
