#pragma once

#include <memory>
#include <string>

#include "backend/cpu/thread_pool.h"
#include "stoker/backend/convolution.h"

// The ways in which the CPU can run a convolution.

namespace stoker {

using PlanPointer = std::unique_ptr<ConvolutionPlan>;

/// Whether Winograd's method, with a quarter of the multiplications, can run the shape and pays for it.
bool suits_winograd(const ThreadPool& pool, const ConvolutionShape& shape, bool training);

/// Our own code, which has every shape. In bf16 it computes in FP32.
PlanPointer plan_own(const ThreadPool& pool, const ConvolutionShape& shape, ConvolutionPass pass);
PlanPointer plan_direct_kernel_delta(const ThreadPool& pool, const ConvolutionShape& shape);
/// The same for bf16, on FP32 copies of both operands.
PlanPointer plan_widened_kernel_delta(const ThreadPool& pool, const ConvolutionShape& shape);
PlanPointer plan_winograd_kernel_delta(const ThreadPool& pool, const ConvolutionShape& shape);

/// For a shape that is_depthwise().
std::unique_ptr<FusedBackward> plan_depthwise_backward(const ThreadPool& pool, const ConvolutionShape& shape);
/// Null for a shape that it does not suit.
std::unique_ptr<FusedBackward> plan_pointwise_backward(const ThreadPool& pool, const ConvolutionShape& shape);

/// Null for a shape that it lacks, and in a build without it.
PlanPointer plan_onednn(const ThreadPool& pool, const ConvolutionShape& shape, ConvolutionPass pass);
/// Its name and version; empty in a build without it.
std::string describe_onednn();

/// A shape's kernel in FP32: itself, or a copy in `room`.
const float* widen_kernel(const ThreadPool& pool, const ConvolutionShape& shape, void* kernel, float* room);
size_t widened_kernel_bytes(const ConvolutionShape& shape);

/// For inference.
std::unique_ptr<FusedConvolution> plan_fused(const ThreadPool& pool, const ConvolutionShape& shape,
                                             Activation activation);

/// Hands out consecutive, aligned parts of a workspace.
class WorkspaceLayout {
public:
    size_t take(size_t bytes) {
        const size_t offset = bytes_;
        bytes_ += (bytes + 255) / 256 * 256;
        return offset;
    }
    size_t bytes() const { return bytes_; }

    template <typename T = void, typename Data>
    static T* at(const Data& data, size_t offset) {
        return reinterpret_cast<T*>(static_cast<std::byte*>(data.workspace) + offset);
    }

private:
    size_t bytes_ = 0;
};

}  // namespace stoker
