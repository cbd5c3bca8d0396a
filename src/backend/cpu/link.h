#pragma once

#include <memory>

#include "backend/cpu/link_kernels.h"
#include "backend/cpu/thread_pool.h"
#include "stoker/backend/chain.h"

namespace stoker {

/// A convolution for inference that can be part of a BandedChain. Alone, it runs as a chain of one.
///
/// Its filters come in vectors, and those in *panels* of two, of which the last may have one or three. The
/// packed weights are [panel][bias, and each value of the kernel][panel's filter]; a depthwise link has that
/// for each vector.
class Link : public FusedConvolution {
public:
    /// Whether the shape can be one, and is at least as fast that way.
    static bool suits(const ThreadPool& pool, const ConvolutionShape& shape, Activation activation);

    Link(const ThreadPool& pool, const ConvolutionShape& shape, Activation activation);

    size_t packed_bytes() const override { return weights_before(vectors_) * sizeof(float); }
    size_t workspace_bytes() const override { return alone_->workspace_bytes(); }
    void pack(const float* kernel, const float* bias, void* packed) const override;
    void run(const Tensor& x, const void* packed, const Tensor& y, void* workspace) const override {
        alone_->run({x, {}, y, packed, workspace});
    }

    const ConvolutionShape& shape() const { return shape_; }
    const Epilogue& epilogue() const { return epilogue_; }
    bool is_depthwise() const { return shape_.groups > 1; }
    bool is_pointwise() const;

    int vectors() const { return vectors_; }
    int panels() const { return std::max(1, vectors_ / 2); }
    /// For the panel after the last, vectors().
    int first_vector(int panel) const { return panel < panels() ? 2 * panel : vectors_; }
    /// In floats.
    size_t weights_before(int vector) const { return vector * (depth() + 1) * lanes_; }
    /// The products for one value.
    size_t depth() const { return shape_.kernel_count() / shape_.filters; }

private:
    const ThreadPool& pool_;
    ConvolutionShape shape_;
    Epilogue epilogue_;  ///< Without a bias.
    int lanes_, vectors_;
    std::unique_ptr<FusedChain> alone_;
};

}  // namespace stoker
