#pragma once

#include <memory>
#include <span>

#include "backend/cpu/thread_pool.h"
#include "stoker/backend/chain.h"

// The parts of inference in floating point, among which plan_fused() chooses.

namespace stoker {

Epilogue epilogue_of(const float* bias, Activation activation);

/// For a shape that suits_winograd().
std::unique_ptr<FusedConvolution> plan_winograd_inference(const ThreadPool& pool,
                                                          const ConvolutionShape& shape,
                                                          Activation activation);
/// Such a convolution with a shortcut after it. Null for any other link.
std::unique_ptr<FusedChain> plan_winograd_shortcut(const ChainLink& link);

/// Null for a shape or an activation that it lacks, and in a build without it.
std::unique_ptr<FusedConvolution> plan_onednn_inference(const ThreadPool& pool, const ConvolutionShape& shape,
                                                        Activation activation);

class CpuChainPlanner : public ChainPlanner {
public:
    explicit CpuChainPlanner(const ThreadPool& pool) : pool_(pool) {}

    std::unique_ptr<FusedChain> plan(std::span<const ChainLink> links, bool adds) const override;

private:
    const ThreadPool& pool_;
};

}  // namespace stoker
