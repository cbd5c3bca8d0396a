#pragma once

#include <compare>
#include <stdexcept>

#include "stoker/backend/tensor.h"

namespace stoker {

struct BatchStatistics;
struct Normalization;
struct NormalizationDeltas;

enum class ConvolutionPass : int32_t { forward, backward_input, backward_kernel };

/// Everything that a plan depends on.
struct ConvolutionShape {
    DataType type = DataType::f32;
    int images = 1, height = 1, width = 1, channels = 1;
    int filters = 1, size = 1, stride_y = 1, stride_x = 1;
    int padding = 0;  ///< On each side.
    int dilation = 1, groups = 1;
    // These are only for a back end that has gpu_training().
    int input_stride = 0;               ///< Of a slice, in values; 0 if the tensor is dense.
    bool rounded_kernel_delta = false;  ///< It is written in the shape's type, and not added to.
    bool adds_input_delta = false;      ///< It is added to, and not written.

    int reach() const { return (size - 1) * dilation + 1; }
    int output_height() const { return (height + 2 * padding - reach()) / stride_y + 1; }
    int output_width() const { return (width + 2 * padding - reach()) / stride_x + 1; }
    size_t kernel_count() const { return static_cast<size_t>(filters) * size * size * (channels / groups); }
    Tensor input(void* data) const { return dense_tensor(data, type, images, height, width, channels); }
    Tensor output(void* data) const {
        return dense_tensor(data, type, images, output_height(), output_width(), filters);
    }

    auto operator<=>(const ConvolutionShape&) const = default;  // NOLINT(modernize-use-nullptr)
};

/// Dense NHWC tensors and a [filters][size][size][channels / groups] kernel, all 128-byte aligned.
///
///   pass              input           kernel               output
///   forward           read            read                 written
///   backward_input    delta written   read                 delta read
///   backward_kernel   read            FP32 delta added to  delta read
///
/// All but the kernel's delta have the shape's type.
struct ConvolutionData {
    void* input = nullptr;
    void* kernel = nullptr;
    void* output = nullptr;
    void* workspace = nullptr;
    /// For a plan that normalizes_input(): the input is read as if Backend::normalize() had run over it.
    const Normalization* input_normalization = nullptr;
    /// For a plan that gathers_statistics(): as if Backend::batch_statistics() then ran over the output.
    const BatchStatistics* statistics = nullptr;
};

/// One pass of one shape, ready to run.
class ConvolutionPlan {
public:
    virtual ~ConvolutionPlan() = default;
    virtual size_t workspace_bytes() const = 0;
    virtual void run(const ConvolutionData& data) = 0;

    // What it can do on the way, while the values are in the cache.
    virtual bool normalizes_input() const { return false; }
    virtual bool gathers_statistics() const { return false; }
};

/// The operands of a FusedBackward. Those that ConvolutionData has too are laid out as there.
struct BackwardData {
    void* input = nullptr;
    /// If given, the input is read as if Backend::normalize() had run over it.
    const Normalization* input_normalization = nullptr;
    void* kernel = nullptr;
    float* kernel_delta = nullptr;  ///< Added to, unless null.

    /// It may be a slice. With `normalization`, it is read as if Backend::normalize_backward() had taken it
    /// back through that, with `output` and `deltas`.
    Tensor output_delta;
    const Normalization* normalization = nullptr;
    void* output = nullptr;
    const NormalizationDeltas* deltas = nullptr;

    void* input_delta = nullptr;  ///< Written, unless null.
    /// What the input's other readers pass back, if it has data. It is added to the input's delta.
    Tensor other_delta;
    /// If given, the input's delta is also taken back through the activation of `input_normalization`, and
    /// this gets its NormalizationDeltas::sums.
    float* input_sums = nullptr;

    void* workspace = nullptr;
};

/// A convolution layer's whole backward pass, in one sweep over its tensors.
class FusedBackward {
public:
    virtual ~FusedBackward() = default;
    virtual size_t workspace_bytes() const = 0;
    virtual void run(const BackwardData& data) = 0;
};

/// For inference: a convolution, its bias and its activation in one pass, on weights that are packed once.
/// All pointers are to the back end's memory, and 128-byte aligned.
class FusedConvolution {
public:
    virtual ~FusedConvolution() = default;
    virtual size_t packed_bytes() const = 0;
    virtual size_t workspace_bytes() const = 0;
    virtual void pack(const float* kernel, const float* bias, void* packed) const = 0;
    /// x and y may be slices.
    virtual void run(const Tensor& x, const void* packed, const Tensor& y, void* workspace) const = 0;

    // The rest is for a back end that has gpu_inference(). There x may be 8-bit pixels, for which 255 means
    // 1, and y may be FP32.

    /// Says how the tensors will lie, before workspace_bytes() is asked. An addend without channels is none.
    virtual void lay_out(const Tensor& /*x*/, const Tensor& /*addend*/, const Tensor& /*y*/) {}
    /// run(), and a shortcut: y = activation(sums + bias) + addend.
    virtual void run_and_add(const Tensor& /*x*/, const void* /*packed*/, const Tensor& /*addend*/,
                             const Tensor& /*y*/, void* /*workspace*/) const {
        throw std::logic_error("a shortcut in a convolution that takes none");
    }
};

}  // namespace stoker
