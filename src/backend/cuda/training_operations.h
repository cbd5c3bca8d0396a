#pragma once

#include <vector>

#include "backend/cuda/convolutions.h"
#include "stoker/backend/gpu_training.h"

namespace stoker::cuda {

class TrainingOperations final : public GpuTraining {
public:
    /// `lane` is the one that all the back end's kernels use.
    TrainingOperations(const Streams& streams, Lane& lane, Convolutions& convolutions);

    void pad(const Tensor& x, const Tensor& y, float factor) override;
    void normalize_and_add(const Tensor& x, const Normalization& normalization, const Tensor& addend,
                           const Tensor& y) override;
    void accumulate(std::span<const Accumulation> all) override;
    void run_beside(ConvolutionPlan& plan, const ConvolutionData& data, int ticket) override;
    void rejoin(int ticket) override;
    void launch_early(bool early) override { lane_.launches_early = early; }

private:
    const Lane& lane() const;

    const Streams& streams_;
    Lane& lane_;
    Convolutions& convolutions_;
    OwnedEvent fork_;
    std::vector<OwnedEvent> joins_;  ///< By ticket.
};

}  // namespace stoker::cuda
