#include "project/custom_cfg.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <tuple>

#include "project/cfg_editor.h"
#include "project/recipes.h"
#include "stoker/base/console.h"
#include "stoker/base/path_finder.h"
#include "stoker/base/text.h"
#include "stoker/config/shipped.h"
#include "stoker/model/model.h"
#include "stoker/project/anchors.h"

namespace stoker {
namespace {

constexpr size_t kNet = 0;
constexpr Size kShippedSize{416, 416};

struct HeadSection {
    size_t section = 0, convolution = 0;  ///< The layer's number + 1.
    HeadTraits traits;
    int anchors = 0;
    int first_anchor = 0;
    int stride = 0;
};

/// Read from the text, as a template that someone began to edit by hand may be no valid model.
std::vector<HeadSection> find_heads(const std::vector<Section>& sections, Diagnostics& diagnostics) {
    std::vector<HeadSection> heads;
    size_t convolution = 0;
    for (size_t i = 0; i < sections.size(); ++i) {
        const std::string& name = sections[i].name;
        if (name == "convolutional" || name == "conv") convolution = i;
        const HeadTraits* traits = find_head_traits(name);
        if (convolution == 0 || traits == nullptr) continue;
        SectionReader keys(sections[i], diagnostics);
        const std::vector<int> mask = keys.integers("mask");
        heads.push_back({.section = i,
                         .convolution = convolution,
                         .traits = *traits,
                         .anchors = mask.empty() ? keys.integer("num", 1, {1, kMaxAnchors})
                                                 : static_cast<int>(mask.size()),
                         .first_anchor = mask.empty() ? 0 : mask.front()});
    }
    return heads;
}

/// Sets the keys of one cfg, step by step.
class Customiser {
public:
    Customiser(const Template& source, int classes)
        : source_(source), classes_(classes), editor_(source.text) {
        Diagnostics diagnostics;
        const std::vector<Section> sections = parse_cfg(source.text, source.file, diagnostics);
        heads_ = find_heads(sections, diagnostics);
        if (heads_.empty())
            diagnostics.error({source.file}, "this is no detector's cfg: it has no head, such as [yolo]");
        diagnostics.report();
        SectionReader net(sections[kNet], diagnostics);
        published_ = read_net_settings(net);
        diagnostics.report();
    }

    void set_shapes(std::optional<Size> size) {
        const bool keeps_size = !source_.shipped || source_.name == "nano";
        recipe_.size = size.value_or(keeps_size ? Size{published_.width, published_.height} : kShippedSize);
        editor_.set(kNet, "width", std::to_string(recipe_.size.width));
        editor_.set(kNet, "height", std::to_string(recipe_.size.height));
        for (const HeadSection& head : heads_) {
            editor_.set(head.section, "classes", std::to_string(classes_));
            editor_.set(head.convolution, "filters",
                        std::to_string(head.anchors * (classes_ + head.traits.box_channels)));
            // Both describe the template's own classes.
            editor_.remove(head.section, "counters_per_class");
            editor_.remove(head.section, "map");
        }
        const Model model = checked_model();
        letter_box_ = model.net.augment.letter_box;
        max_boxes_ = model.net.augment.max_boxes;
        for (HeadSection& head : heads_) {
            const int cells = model.layers[head.convolution - 1].shape.width;
            head.stride = (recipe_.size.width + cells / 2) / cells;
        }
        std::ranges::sort(heads_, {}, [](const HeadSection& head) {
            return std::tuple(head.stride, head.first_anchor, head.section);
        });
    }

    void set_anchors(std::span<const LabelledImage> training, uint64_t seed) {
        std::vector<int> strides, shares;
        int count = 0;
        for (const HeadSection& head : heads_) {
            strides.push_back(head.stride);
            shares.push_back(head.anchors);
            count += head.anchors;
        }
        const std::vector<Anchor> boxes = box_sizes(training, recipe_.size, letter_box_);
        const AnchorFit fit = fit_anchors(boxes, count, seed);
        warn_of_small_boxes(boxes);
        std::vector<float> sides;
        std::vector<std::string> pairs;
        for (const auto [w, h] : fit.anchors) {
            sides.push_back(std::sqrt(w * h));
            pairs.push_back(fmt::format("{:.0f},{:.0f}", std::max(w, 1.F), std::max(h, 1.F)));
        }
        recipe_.anchors = fmt::format("{}", fmt::join(pairs, ", "));
        recipe_.anchor_iou = fit.mean_iou;

        const std::vector<size_t> owners = assign_anchors(sides, strides, shares);
        for (size_t h = 0; h < heads_.size(); ++h) {
            std::vector<int> mask;
            for (int anchor = 0; anchor < count; ++anchor) {
                if (owners[anchor] == h) mask.push_back(anchor);
            }
            set_head(heads_[h], fit.anchors, mask);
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

    void set_schedule(size_t images, const ProjectOptions& options) {
        const RecipeInput input{
            published_, images, classes_, checked_model().trainable_count, options.batch, options.iterations};
        const RunLength run =
            options.modern ? write_modern_recipe(editor_, input) : write_darknet_recipe(editor_, input);
        recipe_.batch = run.batch;
        recipe_.iterations = run.iterations;
        editor_.set(kNet, "subdivisions", std::to_string(subdivisions()));
        for (const HeadSection& head : heads_) {
            if (options.modern && head.traits.takes_dense_loss)
                write_modern_head(editor_, head.section, head.convolution);
        }
    }

    CustomCfg finish() {
        checked_model();
        editor_.heading() = fmt::format(
            "# Made from {} by `darknet detector init`, which worked out the classes, the anchors and\n"
            "# the schedule for one data set. Any value may be changed.\n\n{}",
            source_.name, source_.shipped ? "" : editor_.heading());
        return {editor_.text(), recipe_};
    }

private:
    void set_head(const HeadSection& head, std::span<const Anchor> anchors, const std::vector<int>& mask) {
        editor_.set(head.convolution, "filters",
                    std::to_string(mask.size() * (classes_ + head.traits.box_channels)),
                    fmt::format("{} anchors * (classes + {})", mask.size(), head.traits.box_channels));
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
                ? "Cut the images into tiles."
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
};

}  // namespace

Template Template::find(const std::string& model) {
    const Path path = expand_home(model);
    const bool is_cfg = extension_of(path) == ".cfg";
    const std::string name = to_text(is_cfg ? path.stem() : path.filename());
    if (path_exists(path) && !is_folder(path)) return {name, model, read_text(path)};
    const std::string file = fmt::format("cfg/{}.cfg", name);
    if (const auto text = shipped_file(file); text && (!path.has_parent_path() || model == file)) {
        return {name, file, normalize_text(*text), true};
    }
    const std::vector<std::string> models = shipped_models();
    const std::optional<std::string> meant = nearest_word(model, models);
    throw UsageError(fmt::format("-model {} is neither a file nor one of {}.{}", model,
                                 fmt::join(models, ", "),
                                 meant ? fmt::format(" Did you mean {}?", *meant) : ""));
}

CustomCfg customise(const Template& source, std::span<const LabelledImage> training, int classes,
                    const ProjectOptions& options) {
    Customiser cfg(source, classes);
    cfg.set_shapes(options.size);
    cfg.set_anchors(training, options.seed);
    cfg.set_max_boxes(training);
    cfg.set_schedule(training.size(), options);
    return cfg.finish();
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
