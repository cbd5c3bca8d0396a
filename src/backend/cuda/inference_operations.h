#pragma once

#include <map>
#include <memory>
#include <string>

#include "backend/cuda/fused_layer.h"
#include "stoker/backend/fast_paths.h"
#include "stoker/backend/gpu_inference.h"

namespace stoker::cuda {

/// One device's fused inference. It must outlive what fuse() returns.
class InferenceOperations final : public GpuInference {
public:
    InferenceOperations(Backend& backend, const Gpu& gpu, Convolutions& convolutions,
                        std::function<Lane()> lane, FastPathUse use);

    std::unique_ptr<FusedConvolution> fuse(const ConvolutionShape& shape, Activation activation);

    void compile(std::span<const FusedConvolution* const> layers) override;
    void find_candidates(const CandidateSearch& search) override;

private:
    class Plan;

    LayerServices context_;
    FastPathUse use_;
    std::map<std::string, FusedLayer> layers_;  ///< By the name of their form, which many layers may share.
};

}  // namespace stoker::cuda
