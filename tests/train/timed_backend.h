#pragma once

#include "backend/host_backend.h"

namespace stoker::test {

/// Stands in for a device where only its timing matters. It computes nothing, and calls `on_step` once a
/// step.
class TimedBackend final : public HostBackend {
public:
    explicit TimedBackend(std::function<void()> on_step) : on_step_(std::move(on_step)) {}

    DeviceInfo info() const override { return {.name = "a timed stand-in"}; }
    std::string why_not(DataType) const override { return ""; }
    void update(const Update&) override { on_step_(); }

    void zero(const Tensor&) override {}
    void convert(const Tensor&, const Tensor&, float, const float*) override {}
    void add(const Tensor&, const Tensor&, const Tensor&) override {}
    void multiply(const Tensor&, const Tensor&, const Tensor&) override {}
    void sum_pixels(const Tensor&, const Tensor&, float, const Tensor&) override {}
    void sum_channels(const Tensor&, const Tensor&, const Tensor&) override {}
    void batch_statistics(const Tensor&, const BatchStatistics&) override {}
    void normalize(const Tensor&, const Normalization&, const Tensor&) override {}
    void normalize_backward(const Tensor&, const Normalization&, const Tensor&, const Tensor&,
                            const NormalizationDeltas&) override {}
    void max_pool(const Tensor&, const PoolWindow&, const Tensor&, uint8_t*) override {}
    void max_pool_backward(const Tensor&, const PoolWindow&, const uint8_t*, const Tensor&) override {}
    void upsample(const Tensor&, float, const Tensor&) override {}
    void sum_blocks(const Tensor&, float, const Tensor&) override {}
    void reorganize(const Tensor&, ReorgOrder, const Tensor&) override {}
    void dropout(const Tensor&, const DropoutMask&, const Tensor&) override {}
    void average_pool(const Tensor&, const PoolWindow&, const Tensor&) override {}
    void average_pool_backward(const Tensor&, const PoolWindow&, const Tensor&) override {}
    void slot_loss(const SlotRule&, const SlotOperands&, const Tensor&, const Tensor&,
                   HeadFigures*) override {}
    void aligned_loss(const AlignedLoss&) override {}
    void attend(const Tensor&, const Attention&, const Tensor&) override {}
    void attend_backward(const Tensor&, const Attention&, const Tensor&, const Tensor&,
                         const Tensor&) override {}

private:
    struct IdlePlan final : ConvolutionPlan {
        size_t workspace_bytes() const override { return 0; }
        void run(const ConvolutionData&) override {}
    };

    std::unique_ptr<ConvolutionPlan> plan_convolution(const ConvolutionShape&, ConvolutionPass) override {
        return std::make_unique<IdlePlan>();
    }

    std::function<void()> on_step_;
};

}  // namespace stoker::test
