#pragma once

#include "stoker/math/aligned_loss.h"
#include "stoker/model/head.h"

namespace stoker {

/// [detect]: one scale of a head without anchors. The scales of a model share one assignment.
struct DetectLayer : Head {
    DetectHead head;
    AlignedRule rule;
    int topk = 10;
    std::vector<float> class_weights;  ///< All 1 without counters_per_class.
    bool has_counters = false;

    int classes() const override { return head.classes; }
    int channels_for(int count) const override { return head.first_class() + count; }
    std::string explain_channels(int count) const override;
    ChannelMeaning meaning_of(int channel) const override;
    const AnchorHead* anchors() const override { return nullptr; }
    bool weighs_classes() const override { return has_counters; }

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
