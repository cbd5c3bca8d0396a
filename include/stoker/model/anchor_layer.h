#pragma once

#include <optional>

#include "stoker/math/slot_rule.h"
#include "stoker/model/head.h"

namespace stoker {

/// A head with some anchors at each cell, whose loss takes one slot at a time.
struct AnchorLayer : Head {
    AnchorHead head;
    SlotRule rule;
    std::vector<float> class_weights;  ///< From counters_per_class; empty without it.
    float delta_normalizer = 1;
    /// The IoU above which an anchor counts an object among its priors. Without it, the head has none.
    std::optional<float> prior_thresh;

    int classes() const override { return head.classes; }
    int channels_for(int count) const override {
        return head.mask_count * (head.place_of(kFirstClass) + count);
    }
    std::string explain_channels(int count) const override;
    ChannelMeaning meaning_of(int channel) const override;
    const AnchorHead* anchors() const override { return &head; }
    bool weighs_classes() const override { return !class_weights.empty(); }

    void emit_loss(Emitter& e, std::span<const int> scales) const override;
    void backward(Emitter& e) const override;
    LossParts report(const HeadFigures& figures) const override;
    LossParts image_loss(std::span<const HeadOutput> outputs, size_t own, int image,
                         std::span<const Truth> truths, int images) const override;
    bool set_priors(const HeadGrid& grid, std::span<const Truth> truths, size_t images,
                    float* biases) const override;

    void decode(const HeadGrid& grid, const float* values, float threshold,
                std::vector<Candidate>& found) const override;
    void propose(const HeadGrid& grid, const float* values, float threshold,
                 std::vector<Candidate>& found) const override;
    std::string to_onnx(OnnxWriter& w) const override;
};

}  // namespace stoker
