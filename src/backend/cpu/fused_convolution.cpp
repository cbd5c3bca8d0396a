// Inference in floating point. The weights are packed, or transformed, once; bias and activation are applied
// while the sums are in the cache; and slices are read and written where they lie.

#include "backend/cpu/banded_chain.h"
#include "backend/cpu/bands.h"
#include "backend/cpu/convolutions.h"
#include "backend/cpu/convolver.h"
#include "backend/cpu/inference.h"
#include "backend/cpu/link.h"
#include "stoker/base/buffer.h"

namespace stoker {
namespace {

/// The packed weights are the bias, with room for any panel that hangs over its end, and then the kernel.
class CpuFused : public FusedConvolution {
public:
    CpuFused(std::unique_ptr<Convolver> convolver, int filters, Activation activation)
        : convolver_(std::move(convolver)),
          filters_(filters),
          activation_(activation),
          bias_floats_(round_up(filters, 32) + 32) {}

    size_t packed_bytes() const override {
        return (bias_floats_ + convolver_->packed_floats()) * sizeof(float);
    }
    size_t workspace_bytes() const override { return convolver_->scratch_floats() * sizeof(float); }

    void pack(const float* kernel, const float* bias, void* packed) const override {
        auto* floats = static_cast<float*>(packed);
        std::fill(std::copy_n(bias, filters_, floats), floats + bias_floats_, 0.F);
        convolver_->pack(kernel, floats + bias_floats_);
    }

    void run(const Tensor& x, const void* packed, const Tensor& y, void* workspace) const override {
        const auto* bias = static_cast<const float*>(packed);
        convolver_->run(
            {x, bias + bias_floats_, y, static_cast<float*>(workspace), epilogue_of(bias, activation_)});
    }

private:
    std::unique_ptr<Convolver> convolver_;
    int filters_;
    Activation activation_;
    size_t bias_floats_;
};

}  // namespace

Epilogue epilogue_of(const float* bias, Activation activation) {
    if (activation == Activation::leaky) return {bias, kLeakySlope, Activation::linear};
    if (activation == Activation::relu) return {bias, 0, Activation::linear};
    return {bias, 1, activation};
}

std::unique_ptr<FusedConvolution> plan_fused(const ThreadPool& pool, const ConvolutionShape& s,
                                             Activation activation) {
    if (suits_winograd(pool, s, false)) return plan_winograd_inference(pool, s, activation);
    if (Link::suits(pool, s, activation)) return std::make_unique<Link>(pool, s, activation);
    return std::make_unique<CpuFused>(is_depthwise(s) ? make_depthwise_convolver(pool, s)
                                                      : make_direct_convolver(pool, s, ConvolverUse::forward),
                                      s.filters, activation);
}

std::unique_ptr<FusedChain> CpuChainPlanner::plan(std::span<const ChainLink> links, bool adds) const {
    if (std::unique_ptr<FusedChain> chain = plan_banded_chain(pool_, links, adds)) return chain;
    return adds && links.size() == 1 ? plan_winograd_shortcut(links[0]) : nullptr;
}

}  // namespace stoker
