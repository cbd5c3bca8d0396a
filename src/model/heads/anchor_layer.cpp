#include "stoker/model/anchor_layer.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "model/heads/priors.h"
#include "model/layer_tools.h"

namespace stoker {
namespace {

/// Calls visit(slot's number, its values, its objectness, its box) where the objectness is above `threshold`.
template <typename Visitor>
void for_each_object(const AnchorHead& head, const HeadGrid& grid, const float* raw, float threshold,
                     Visitor visit) {
    const float least = head.new_coords ? threshold : least_logit(threshold);
    const int place = head.place_of(kObjectness);
    for (int slot = 0; slot < grid.rows * grid.columns * head.mask_count; ++slot, raw += head.slot_size()) {
        if (raw[place] < least) continue;
        const float objectness = slot_output(head, raw, kObjectness);
        if (objectness > threshold)
            visit(slot, raw, objectness, slot_box(head, grid, slot_at(head, grid, slot), raw));
    }
}

}  // namespace

std::string AnchorLayer::explain_channels(int count) const {
    const int slot = head.place_of(kFirstClass);
    const bool masked = !head.anchors_in_cells;
    return fmt::format("({} classes + {}) x {} in {}", count, slot, head.mask_count, masked ? "mask" : "num");
}

ChannelMeaning AnchorLayer::meaning_of(int channel) const {
    using enum ChannelMeaning::Kind;
    const int anchor = channel / head.slot_size(), place = channel % head.slot_size();
    if (place < head.place_of(kObjectness)) return {box, place, anchor};
    if (place == head.place_of(kObjectness)) return {objectness, 0, anchor};
    return {class_score, place - head.place_of(kFirstClass), anchor};
}

void AnchorLayer::emit_loss(Emitter& e, std::span<const int> scales) const {
    for (const int number : scales) {
        e.enter(number, Work::forward);
        const AnchorLayer& own = *e.layer().as<AnchorLayer>();
        const auto head_number =
            static_cast<int>(std::ranges::find(e.model.heads, number) - e.model.heads.begin());
        const Value raw = e.program.outputs[number];
        Value& delta = e.saved().extra = e.program.new_like(raw);
        delta.scale = own.delta_normalizer;
        e.add(op::SlotLoss{raw, e.constants(own.class_weights), delta, &own.rule, &own.head,
                           e.model.grid(head_number), head_number, e.model.net.augment.max_boxes});
    }
}

void AnchorLayer::backward(Emitter& e) const {
    e.add(op::Convert{.x = e.saved().extra, .y = e.input_delta(), .loss_scaled = true});
}

LossParts AnchorLayer::report(const HeadFigures& figures) const {
    return {figures.box_cost, larger(figures.score_cost - figures.class_cost, 0.F), figures.class_cost};
}

LossParts AnchorLayer::image_loss(std::span<const HeadOutput> outputs, size_t own, int image,
                                  std::span<const Truth> truths, int /*images*/) const {
    const HeadOutput& output = outputs[own];
    const auto count = static_cast<int32_t>(truths.size());
    std::vector<float> delta(output.image_size());
    const SlotOperands operands{head, output.grid, class_weights.empty() ? nullptr : class_weights.data(),
                                truths.data(), &count};
    return report(compute_image(rule, operands, 0, output.image(image), delta.data()));
}

bool AnchorLayer::set_priors(const HeadGrid& grid, std::span<const Truth> truths, size_t images,
                             float* biases) const {
    if (!prior_thresh) return false;
    for (int slot = 0; slot < head.mask_count; ++slot, biases += head.slot_size()) {
        // One made-up object, shared between the classes, keeps every prior above 0.
        std::vector<double> counts(head.classes, 1.0 / head.classes);
        for (const Truth& truth : truths) {
            if (anchor_suits(head, grid, head.mask[slot], truth.box, *prior_thresh))
                counts.at(truth.class_id) += 1;
        }
        const double objects = std::accumulate(counts.begin(), counts.end(), 0.0);
        biases[head.place_of(kObjectness)] =
            prior_logit(objects / (static_cast<double>(images) * grid.columns * grid.rows));
        for (int k = 0; k < head.classes; ++k)
            biases[head.place_of(kFirstClass + k)] = prior_logit(counts[k] / objects);
    }
    return true;
}

void AnchorLayer::decode(const HeadGrid& grid, const float* values, float threshold,
                         std::vector<Candidate>& found) const {
    for_each_object(head, grid, values, threshold,
                    [&](int slot, const float* raw, float objectness, const Box& box) {
                        const ClassProbabilities probability(head, raw);
                        const float confidence = objectness * slot_certainty(head, raw);
                        const float* const logits = raw + head.place_of(kFirstClass);
                        const float least = head.class_rule == ClassRule::logistic && confidence > 0
                                                ? least_logit(threshold / confidence)
                                                : -INFINITY;
                        for (int k = 0; k < head.classes; ++k) {
                            if (logits[k] < least) continue;
                            const float score = confidence * probability[k];
                            if (score > threshold) found.push_back({slot, box, k, score});
                        }
                    });
}

void AnchorLayer::propose(const HeadGrid& grid, const float* values, float threshold,
                          std::vector<Candidate>& found) const {
    for_each_object(head, grid, values, threshold,
                    [&](int slot, const float* /*raw*/, float objectness, const Box& box) {
                        found.push_back({slot, box, 0, objectness});
                    });
}

}  // namespace stoker
