#pragma once

#include "backend/cuda/cudnn_api.h"
#include "backend/cuda/gpu.h"
#include "backend/cuda/kernels/kernels.h"
#include "backend/cuda/plan_cache.h"
#include "backend/cuda/streams.h"

namespace stoker::cuda {

/// Plans the convolutions of one device. It must outlive its plans.
class Convolutions {
public:
    Convolutions(const Gpu& gpu, const Streams& streams, const Lane& lane);
    ~Convolutions();

    /// The plan holds several engines, and its first run times them on the real tensors. So planning takes
    /// no device memory, and a mini-batch that turns out not to fit is never timed.
    std::unique_ptr<ConvolutionPlan> plan(const ConvolutionShape& shape, ConvolutionPass pass);
    /// Runs one of its plans on another stream than the compute queue.
    void run_on(cudaStream_t stream, ConvolutionPlan& plan, const ConvolutionData& data);
    PlanCache& cache() { return cache_; }
    cudnnHandle_t handle() const { return handle_.get(); }

private:
    class Plan;

    void use_stream(cudaStream_t stream);

    const Streams& streams_;
    Lane lane_;
    OwnedHandle handle_;
    PlanCache cache_;
};

}  // namespace stoker::cuda
