#pragma once

#include <span>

#include "stoker/backend/convolution.h"

namespace stoker {

/// `sums` is dense, and has the term's shape.
struct Accumulation {
    Tensor term;
    float* sums = nullptr;
};

/// The operations that a GPU's fast paths of training add to a Backend's. Like those, they only queue work.
class GpuTraining {
public:
    virtual ~GpuTraining() = default;

    /// y = x * factor, where x may be 8-bit. y is dense and may have more channels and pixels, which get 0.
    virtual void pad(const Tensor& x, const Tensor& y, float factor) = 0;
    /// Backend::normalize() and Backend::add() in one pass.
    virtual void normalize_and_add(const Tensor& x, const Normalization& normalization, const Tensor& addend,
                                   const Tensor& y) = 0;
    /// Adds each term to its sums. Several may have the same sums.
    virtual void accumulate(std::span<const Accumulation> all) = 0;

    /// Runs the plan on a second stream, once all work that is queued has been done. Tickets count from 0.
    virtual void run_beside(ConvolutionPlan& plan, const ConvolutionData& data, int ticket) = 0;
    /// Later operations wait for that run, and for those beside that came before it.
    virtual void rejoin(int ticket) = 0;

    /// Whether the batch norms' kernels start while the kernel before them ends, and wait for it on the
    /// device.
    virtual void launch_early(bool early) = 0;
};

}  // namespace stoker
