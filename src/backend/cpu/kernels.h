#pragma once

#include "stoker/backend/convolution.h"
#include "stoker/backend/operands.h"
#include "stoker/base/system.h"

// The inner loops of the CPU back end. The files in kernels/ are compiled once for each instruction set.
// They run on one thread and call only STOKER_INLINE code: any other inline function that they used,
// even std::min, could be linked into the rest of the program in its AVX-512 form.

namespace stoker {

/// Batch norm or a bias, reduced to activation(gain * x + offset), by channel.
struct ChannelMap {
    const float* gain;
    const float* offset;
    const float* mean;
    Activation activation;
};

struct DeltaSummary {
    float squares;
    bool finite;
};

struct ElementKernels {
    void (*convert)(const Tensor& x, float factor, const Tensor& y);
    void (*add)(const Tensor& a, const Tensor& b, const Tensor& y);
    void (*dropout)(const Tensor& x, const DropoutMask& mask, size_t first_index, const Tensor& y);
    DeltaSummary (*summarize)(const float* deltas, size_t count, float unscale);
    /// `unscale` is 0 after an overflow.
    void (*update)(const Update& update, const ParameterSegment& segment, size_t begin, size_t end,
                   float unscale);
};

struct NormalizeKernels {
    /// Adds (x - shift) and its square to the sums of each channel.
    void (*sum_moments)(const Tensor& x, const float* shift, float* sums, float* squares);
    void (*apply)(const Tensor& x, const ChannelMap& map, const Tensor& y);
    /// With d = dy * slope, adds d and d * (x - mean) to the sums of each channel.
    void (*sum_deltas)(const Tensor& x, const ChannelMap& map, const Tensor& dy, float* sums,
                       float* products);
    /// dx = gain * d + linear * (x - mean) + constant
    void (*input_deltas)(const Tensor& x, const ChannelMap& map, const Tensor& dy, const float* linear,
                         const float* constant, const Tensor& dx);
};

struct GateKernels {
    /// The gate has x's pixels or only one, and x's channels or only one.
    void (*multiply)(const Tensor& x, const Tensor& gate, const Tensor& y);
    /// Into y's one pixel.
    void (*sum_pixels)(const Tensor& a, const Tensor& b, float factor, const Tensor& y);
    void (*sum_channels)(const Tensor& a, const Tensor& b, const Tensor& y);
};

/// Each computes one row of its last tensor; rows are counted through all images.
struct SpatialKernels {
    void (*max_pool)(const Tensor& x, const PoolWindow& window, uint8_t* winners, size_t row,
                     const Tensor& y);
    void (*max_pool_backward)(const Tensor& dy, const PoolWindow& window, const uint8_t* winners, size_t row,
                              const Tensor& dx);
    void (*upsample)(const Tensor& x, float factor, size_t row, const Tensor& y);
    void (*sum_blocks)(const Tensor& x, float factor, size_t row, const Tensor& y);
    /// Unless `forward`, the row is read and its values are written to `fine`.
    void (*reorganize)(const Tensor& fine, ReorgOrder order, bool forward, size_t row, const Tensor& coarse);
};

/// What inference does to a convolution's sums before they leave the cache: activation(sum + bias).
struct Epilogue {
    const float* bias;  ///< Padded to whole panels.
    /// max(x, slope * x) is applied in the registers. It is the whole of the commonest activations.
    float slope;
    Activation rest;  ///< Applied after that.
};

/// FP32 only.
struct InferenceKernels {
    /// product() takes its kernel in panels of so many filters, and is fastest on multiples of so many
    /// pixels.
    int panel, block_pixels;
    /// Copies the windows under the output's pixels from number `first` on into the pixels of `patches`.
    void (*gather)(const Tensor& x, const ConvolutionShape& shape, size_t first, const Tensor& patches);
    /// A 1x1 convolution with a kernel of [filters / panel][x.channels][panel].
    void (*product)(const Tensor& x, const float* kernel, const Epilogue& epilogue, const Tensor& y);
    /// One row of y, with a kernel of [size][size][channels].
    void (*depthwise)(const Tensor& x, const ConvolutionShape& shape, const float* kernel,
                      const Epilogue& epilogue, size_t row, const Tensor& y);
};

/// The 36 matrices of a Winograd-transformed operand. Each is stored in panels of kPanel columns:
/// [36][columns / kPanel][rows][kPanel]. Matrices are a little more than their size apart, so that the 36
/// values of a tile do not share a cache set.
struct PanelMatrices {
    static constexpr int kCount = 36;
    static constexpr int kPanel = 32;
    static constexpr int kRowMultiple = 8;

    float* data;
    size_t rows, columns;

    STOKER_INLINE size_t spacing() const { return rows * columns + 16; }
    STOKER_INLINE size_t floats() const { return kCount * spacing(); }
    STOKER_INLINE float* at(size_t matrix, size_t row, size_t column) const {
        return data + matrix * spacing() + (column / kPanel * rows + row) * kPanel + column % kPanel;
    }
};

/// Tiles `first` to `first + count` of a tensor, counted through all images, and the rows from `row` that
/// hold them.
struct TileRange {
    size_t first, count, row;
};

struct WinogradKernels {
    /// multiply() takes multiples of so many rows. It divides PanelMatrices::kRowMultiple.
    size_t block_rows;

    /// Tiles past the tensor's last one count as zeros.
    void (*transform_input)(const Tensor& x, const TileRange& tiles, const PanelMatrices& v);
    void (*transform_output_delta)(const Tensor& dy, const TileRange& tiles, const PanelMatrices& v);
    void (*restore_output)(const PanelMatrices& m, const TileRange& tiles, const Tensor& y);
    void (*finish_output)(const PanelMatrices& m, const TileRange& tiles, const Epilogue& epilogue,
                          const Tensor& y);

    /// One panel of a [filters][9][channels] kernel: with filters as columns, or mirrored with channels as
    /// columns.
    void (*transform_kernel)(const float* kernel, size_t column, const PanelMatrices& u);
    void (*transform_mirrored_kernel)(const float* kernel, size_t column, const PanelMatrices& u);
    /// `du` has filters as rows.
    void (*add_kernel_delta)(const PanelMatrices& du, size_t filter, float* kernel_delta);

    /// c = a * b, for the first `rows` rows of one of the 36 matrices.
    void (*multiply)(const PanelMatrices& a, const PanelMatrices& b, size_t matrix, size_t rows,
                     const PanelMatrices& c);
    /// c = transpose(a) * b over their first `rows` rows, or c += that.
    void (*multiply_transposed)(const PanelMatrices& a, const PanelMatrices& b, size_t matrix, size_t rows,
                                bool accumulate, const PanelMatrices& c);
};

struct Kernels {
    ElementKernels element;
    GateKernels gate;
    InferenceKernels inference;
    NormalizeKernels normalize;
    SpatialKernels spatial;
    WinogradKernels winograd;
};

#define STOKER_DECLARE_KERNELS(level)     \
    namespace level {                     \
    ElementKernels element_kernels();     \
    GateKernels gate_kernels();           \
    InferenceKernels inference_kernels(); \
    NormalizeKernels normalize_kernels(); \
    SpatialKernels spatial_kernels();     \
    WinogradKernels winograd_kernels();   \
    }
STOKER_DECLARE_KERNELS(baseline)
STOKER_DECLARE_KERNELS(avx2)
STOKER_DECLARE_KERNELS(avx512)
#undef STOKER_DECLARE_KERNELS

}  // namespace stoker
