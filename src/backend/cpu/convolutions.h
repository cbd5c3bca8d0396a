#pragma once

#include <memory>
#include <string>

#include "backend/cpu/team.h"
#include "stoker/backend/convolution.h"

// The ways in which the CPU can run a convolution. Each gives null for a shape that is not for it.

namespace stoker {

using PlanPointer = std::unique_ptr<ConvolutionPlan>;

/// FP32 3x3 layers of stride 1, with a quarter of the multiplications, where that pays.
PlanPointer plan_winograd(const Team& team, const ConvolutionShape& shape, ConvolutionPass pass);

PlanPointer plan_onednn(const Team& team, const ConvolutionShape& shape, ConvolutionPass pass);
/// Its name and version; empty in a build without it.
std::string describe_onednn();

/// bf16 on a CPU without the instructions: widens the operands for `fp32_plan` and rounds its result.
PlanPointer plan_widened(const Team& team, const ConvolutionShape& shape, ConvolutionPass pass,
                         ConvolutionPlan& fp32_plan);

/// FP32 inference, for all but grouped layers that are not plainly depthwise.
std::unique_ptr<FusedConvolution> plan_fused(const Team& team, const ConvolutionShape& shape,
                                             Activation activation);

/// Whether the Winograd kernels can run the shape, and how many tiles of 4x4 it then has.
bool suits_winograd(const ConvolutionShape& shape);
size_t count_tiles(const ConvolutionShape& shape);

/// The size of the fewest equal blocks, a multiple of `parts` of them, that hold about `limit` items at most.
/// It is a multiple of `multiple`.
size_t even_block(size_t items, size_t limit, size_t parts, size_t multiple);

/// Hands out consecutive, aligned parts of a workspace.
class WorkspaceLayout {
public:
    size_t take(size_t bytes) {
        const size_t offset = bytes_;
        bytes_ += (bytes + 255) / 256 * 256;
        return offset;
    }
    size_t bytes() const { return bytes_; }

    template <typename T = void>
    static T* at(const ConvolutionData& data, size_t offset) {
        return reinterpret_cast<T*>(static_cast<std::byte*>(data.workspace) + offset);
    }

private:
    size_t bytes_ = 0;
};

}  // namespace stoker
