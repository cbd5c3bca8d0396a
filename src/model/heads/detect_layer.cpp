#include "stoker/model/detect_layer.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "model/heads/priors.h"
#include "model/layer_tools.h"

namespace stoker {
namespace {

/// Calls visit(cell's number, its values) for the few cells that have a logit of each kind above `least`.
template <typename Visitor>
void for_each_likely_cell(const DetectHead& head, const HeadGrid& grid, const float* raw, float least,
                          Visitor visit) {
    for (int cell = 0; cell < grid.rows * grid.columns; ++cell, raw += head.channels()) {
        if (head.objectness && raw[head.box_channels()] <= least) continue;
        int likely = 0;
        for (const float logit : std::span(raw + head.first_class(), head.classes))
            likely += logit > least ? 1 : 0;
        if (likely > 0) visit(cell, raw);
    }
}

Box box_in_input(const DetectHead& head, const HeadGrid& grid, int cell, const float* raw) {
    return stretched(cell_box(head, grid, cell, raw), 1.F / grid.columns, 1.F / grid.rows);
}

/// The geometric mean of one side of the objects, in cells, within what a scale is good at.
float usual_side(std::span<const Truth> truths, float Box::*side, int cells) {
    constexpr float kLeast = 3, kMost = 8;
    double sum = std::log(kLeast);  // of one made-up object
    for (const Truth& truth : truths) sum += std::log(std::clamp(truth.box.*side * cells, kLeast, kMost));
    return static_cast<float>(std::exp(sum / static_cast<double>(truths.size() + 1)));
}

void set_box_priors(const DetectHead& head, float width, float height, float* biases) {
    if (head.box_coding == BoxCoding::centre) {
        std::ranges::copy(std::initializer_list<float>{0.5F, 0.5F, std::log(width), std::log(height)},
                          biases);
        return;
    }
    for (const float distance : {width / 2, height / 2, width / 2, height / 2}) {
        // Of all ways to share the bins out with this mean, the geometric one rules out the least.
        for (int bin = 0; bin < head.reg_max; ++bin)
            *biases++ = head.reg_max == 1 ? distance : (distance - bin) * std::log1p(1 / distance);
    }
}

}  // namespace

std::string DetectLayer::explain_channels(int count) const {
    return fmt::format("{}{} + {} for the classes",
                       head.reg_max > 1 ? fmt::format("4 x {} in reg_max", head.reg_max) : "4 for the box",
                       head.objectness ? " + 1 for objectness" : "", count);
}

ChannelMeaning DetectLayer::meaning_of(int channel) const {
    using enum ChannelMeaning::Kind;
    if (channel < head.box_channels()) return {box, channel};
    if (channel < head.first_class()) return {objectness};
    return {class_score, channel - head.first_class()};
}

void DetectLayer::emit_loss(Emitter& e, std::span<const int> scales) const {
    op::AlignedLoss step{.max_truths = e.model.net.augment.max_boxes};
    AlignedLoss sizes{.images = e.options.images, .topk = topk, .max_truths = step.max_truths};
    for (const int number : scales) {
        e.enter(number, Work::forward);
        const DetectLayer& own = *e.layer().as<DetectLayer>();
        const auto head_number =
            static_cast<int>(std::ranges::find(e.model.heads, number) - e.model.heads.begin());
        const Value raw = e.program.outputs[number];
        const Value delta = e.saved().extra = e.program.new_like(raw);
        step.scales.push_back(
            {raw, e.constants(own.class_weights), delta, &own, e.model.grid(head_number), head_number});
        sizes.add({.grid = step.scales.back().grid});
    }
    step.workspace = e.program.new_bytes(sizes.workspace_bytes());
    e.add(std::move(step));
}

void DetectLayer::backward(Emitter& e) const {
    e.add(op::Convert{.x = e.saved().extra, .y = e.input_delta(), .loss_scaled = true});
}

LossParts DetectLayer::report(const HeadFigures& figures) const {
    return {.box = figures.box_cost, .classes = figures.class_cost};
}

// The first scale answers for all, as they are computed together.
LossParts DetectLayer::image_loss(std::span<const HeadOutput> outputs, size_t own, int image,
                                  std::span<const Truth> truths, int /*images*/) const {
    const auto count = static_cast<int32_t>(truths.size());
    AlignedLoss loss{.topk = topk, .truths = truths.data(), .truth_counts = &count, .max_truths = count};
    size_t largest = 0;
    for (size_t i = 0; i < outputs.size(); ++i) {
        const auto* layer = dynamic_cast<const DetectLayer*>(outputs[i].head);
        if (layer == nullptr) continue;
        if (i < own) return {};
        loss.add({layer->head, layer->rule, outputs[i].grid, 0, layer->class_weights.data(),
                  outputs[i].image(image)});
        largest = std::max(largest, outputs[i].image_size());
    }
    std::vector<float> unused_delta(largest), workspace(loss.workspace_bytes() / sizeof(float));
    std::vector<HeadFigures> figures(loss.scale_count);
    loss.workspace = workspace.data();
    for (int i = 0; i < loss.scale_count; ++i) {
        loss.scales[i].delta = unused_delta.data();
        loss.scales[i].figures = &figures[i];
    }
    compute_aligned_loss(loss);
    LossParts parts;
    for (const HeadFigures& of_scale : figures) parts.add(report(of_scale));
    return parts;
}

bool DetectLayer::set_priors(const HeadGrid& grid, std::span<const Truth> truths, size_t images,
                             float* biases) const {
    set_box_priors(head, usual_side(truths, &Box::w, grid.columns), usual_side(truths, &Box::h, grid.rows),
                   biases);
    // One made-up object, shared between the classes, keeps every prior above 0.
    std::vector<double> counts(head.classes, 1.0 / head.classes);
    for (const Truth& truth : truths) counts.at(truth.class_id) += 1;
    const double objects = std::accumulate(counts.begin(), counts.end(), 0.0);
    // An object's targets add up to about 1 on each scale. Crowds are far smaller than a coarse scale's
    // cells.
    constexpr double kMostTaken = 0.02;
    const double taken =
        std::min(objects / (static_cast<double>(images) * grid.columns * grid.rows), kMostTaken);
    if (head.objectness) biases[head.box_channels()] = prior_logit(taken);
    for (int k = 0; k < head.classes; ++k)
        biases[head.first_class() + k] = prior_logit(counts[k] / objects * (head.objectness ? 1 : taken));
    return true;
}

void DetectLayer::decode(const HeadGrid& grid, const float* values, float threshold,
                         std::vector<Candidate>& found) const {
    const float least = least_logit(threshold);
    for_each_likely_cell(head, grid, values, least, [&](int cell, const float* raw) {
        const size_t first = found.size();
        for (int k = 0; k < head.classes; ++k) {
            if (raw[head.first_class() + k] <= least) continue;
            const float score = cell_score(head, raw, k);
            if (score > threshold)
                found.push_back(
                    {cell, found.size() > first ? found[first].box : box_in_input(head, grid, cell, raw), k,
                     score});
        }
    });
}

void DetectLayer::propose(const HeadGrid& grid, const float* values, float threshold,
                          std::vector<Candidate>& found) const {
    for_each_likely_cell(head, grid, values, least_logit(threshold), [&](int cell, const float* raw) {
        const std::span logits(raw + head.first_class(), head.classes);
        const float score =
            cell_score(head, raw, static_cast<int>(std::ranges::max_element(logits) - logits.begin()));
        if (score > threshold) found.push_back({cell, box_in_input(head, grid, cell, raw), 0, score});
    });
}

}  // namespace stoker
