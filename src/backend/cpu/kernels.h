#pragma once

#include "backend/cpu/readahead.h"
#include "stoker/backend/convolution.h"
#include "stoker/backend/operands.h"
#include "stoker/base/system.h"
#include "stoker/math/aligned_loss.h"

// The inner loops of the CPU back end. The files in kernels/ are compiled once for each instruction set.
// They run on one thread and call only STOKER_INLINE code: any other inline function that they used,
// even std::min, could be linked into the rest of the program in its AVX-512 form.

namespace stoker {

/// Batch norm or a bias, reduced to activation(gain * x + offset), by channel. The tables are
/// repeated, so that a run of dense pixels fills whole vectors even if they have few or odd channels.
struct ChannelMap {
    const float* gain;
    const float* offset;
    const float* mean;
    int repeats;
    Activation activation;
};

/// The way back through a ChannelMap: with d = dy * slope, dx = gain * d + linear * (x - mean) + constant.
struct DeltaMap {
    ChannelMap forward;
    const float *linear, *constant;
};

/// What ends the delta of some pixels that a convolution has read. One of `slopes` and `other` may be empty.
struct DeltaEnding {
    Tensor delta, slopes;  ///< FP32.
    Tensor other;          ///< Added to the delta.
    /// With slopes: the values before `map`, and the two arrays of NormalizeKernels::sum_deltas.
    Tensor x;
    const ChannelMap* map;
    float *sums, *products;
};

/// Of some pixels, by channel: the sums of (x - shift) and of its square. The shift is one of the values,
/// which keeps a large mean from cancelling the variance.
struct Moments {
    float *shift, *sums, *squares;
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

/// Where one writes a tensor from `x`, that has x's type or is FP32.
struct NormalizeKernels {
    /// With `adds`, the moments hold earlier pixels.
    void (*measure)(const Tensor& x, const Moments& moments, bool adds);
    void (*apply)(const Tensor& x, const ChannelMap& map, const Tensor& y);
    /// In place, in FP32.
    void (*activate)(Activation kind, const Tensor& y);
    /// With d = dy * slope, adds d and d * (x - mean) to the sums, which are as long as the tables.
    void (*sum_deltas)(const Tensor& x, const ChannelMap& map, const Tensor& dy, float* sums,
                       float* products);
    void (*input_deltas)(const Tensor& x, const DeltaMap& map, const Tensor& dy, const Tensor& dx);

    /// Both results are FP32.
    void (*apply_with_slopes)(const Tensor& x, const ChannelMap& map, const Tensor& y, const Tensor& slopes);
    /// dx = (delta + other) * slopes, which is also summed. dx may be the delta.
    void (*end_deltas)(const DeltaEnding& ending, const Tensor& dx);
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
    void (*average_pool)(const Tensor& x, const PoolWindow& window, size_t row, const Tensor& y);
    void (*average_pool_backward)(const Tensor& dy, const PoolWindow& window, size_t row, const Tensor& dx);
    void (*upsample)(const Tensor& x, float factor, size_t row, const Tensor& y);
    void (*sum_blocks)(const Tensor& x, float factor, size_t row, const Tensor& y);
    /// Unless `forward`, the row is read and its values are written to `fine`.
    void (*reorganize)(const Tensor& fine, ReorgOrder order, bool forward, size_t row, const Tensor& coarse);
};

/// What inference does to a convolution's sums before they leave the cache: activation(sum + bias).
struct Epilogue {
    const float* bias;  ///< Padded to whole panels. Without it there is no epilogue.
    /// max(x, slope * x) is applied in the registers. It is the whole of the commonest activations.
    float slope;
    Activation rest;  ///< Applied after that.
};

/// A matrix whose columns are grouped into panels. If `panel_step` is a panel's width, it is row-major.
template <typename T>
struct Panels {
    T* data;
    ptrdiff_t row_step, panel_step;
};

/// Evenly spaced values that start at each of some places.
struct Runs {
    const ptrdiff_t* starts;
    int count, length;
};

/// c = a * b in FP32. The rows of a may be anywhere, and each is a list of runs, so that the windows of a
/// convolution are multiplied where they lie.
struct Product {
    int rows, columns;
    Runs depth;

    /// Row i starts at a + a_order[i] * a_row_step. A null order is 0, 1, 2...
    const float* a;
    const int32_t* a_order;
    ptrdiff_t a_row_step, a_depth_step;

    /// It is read in whole vectors.
    Panels<const float> b;
    /// What lies between the rows of one run and those of the next.
    ptrdiff_t b_run_gap;
    /// Whether b is packed and likely to come from main memory, so that it is worth fetching ahead.
    bool streams_b;

    Panels<float> c;
    const int32_t* c_order;
    bool adds;             ///< To what c holds.
    Epilogue epilogue;     ///< Its `rest` is left to the caller.
    Readahead* readahead;  ///< May be null.
};

struct ProductKernels {
    /// Columns come in vectors of `lanes` and in panels of `panel`. Multiples of `block_rows` rows are
    /// fastest.
    int lanes, panel, block_rows;
    void (*multiply)(const Product& product);

    /// These fill a matrix from rows, or from columns, that lie `step` apart. Its last vector ends in zeros.
    void (*pack_rows)(const float* source, ptrdiff_t step, int rows, int columns,
                      const Panels<float>& packed);
    void (*pack_columns)(const float* source, ptrdiff_t step, int rows, int columns,
                         const Panels<float>& packed);
    /// Adds the columns of one dense panel to runs that lie `step` apart.
    void (*add_columns)(const float* panel, int rows, int columns, float* target, ptrdiff_t step);
};

/// Taps that lie side by side in a row of a source.
struct TapRun {
    const float* source;  ///< At the first tap of the first window.
    ptrdiff_t weights;    ///< Where the first tap's weights start.
};

/// Whether a Stencil can have runs of this length at this window step. It then loads a pixel once for all the
/// windows that share it.
constexpr bool can_slide(int length, int step) {
    return length == 1 || (step <= 2 && (length == 3 || length == 5)) ||
           (step == 1 && (length == 2 || length == 7));
}

/// One row of a depthwise convolution, in FP32. Source and weights are read in whole vectors.
struct Stencil {
    int windows, channels;
    const TapRun* runs;
    int run_count, run_length;
    ptrdiff_t pixel_step;  ///< In the source.
    int window_step;       ///< In pixels.
    float* weights;
    ptrdiff_t tap_step;
    float* values;  ///< A pixel for each window.
    ptrdiff_t value_step;
    Epilogue epilogue;  ///< Its `rest` is left to the caller.
    Readahead* readahead;
};

struct StencilKernels {
    /// value = the sum over its window of source * weight
    void (*correlate)(const Stencil& stencil);
    /// weight += the sum over the windows of source * value. The window step is 1, and the values too are
    /// read in whole vectors.
    void (*add_weight_deltas)(const Stencil& stencil);
};

/// The matrices of a Winograd-transformed operand, one for each cell of a transformed tile.
struct TileMatrices {
    Panels<float> first;
    ptrdiff_t spacing;
};

/// Where square tiles lie in a tensor. Each row and each column of tiles has a number for each cell of its
/// side. A cell's pixel is the sum of its two, and it has none if either is negative.
struct TileGrid {
    const int32_t *rows, *columns;
    size_t across;
};

struct TileRange {
    TileGrid grid;
    size_t first, count;
};

/// Channels and filters are multiples of a vector's lanes. A tile is a row of its matrices.
struct WinogradTransforms {
    /// It reads through the map, if there is one.
    using ToMatrices = void (*)(const Tensor& x, const ChannelMap* map, const TileRange& tiles,
                                const TileMatrices& v);
    ToMatrices input;
    /// The output's delta: on its way to the input's, and to the kernel's.
    ToMatrices backward_input, output_delta;

    void (*output)(const TileMatrices& m, const TileRange& tiles, const Tensor& y);
    void (*backward_output)(const TileMatrices& m, const TileRange& tiles, const Tensor& dx);

    // The kernel is [filters][9][channels].

    /// With channels as rows.
    void (*kernel)(const float* kernel, int channels, int filters, const TileMatrices& u);
    /// With filters as rows, and with the first `columns` channels only.
    void (*mirrored_kernel)(const float* kernel, int channels, int filters, int columns,
                            const TileMatrices& u);
    /// `du` has filters as rows.
    void (*add_kernel_delta)(const TileMatrices& du, int channels, int filters, float* kernel_delta);
};

struct WinogradKernels {
    WinogradTransforms stride_one, stride_two;
    /// Of tiles of 4x4. Returns the count of their pixels.
    size_t (*measure)(const Tensor& y, const TileRange& tiles, const Moments& moments);
};

/// The inner loops of softmax and cross entropy. The rows are FP32.
struct ExponentialKernels {
    AlignedLoops aligned;
    /// row = softmax(scale * row). Returns the logarithm of the denominator.
    float (*softmax)(float* row, int count, float scale);
    /// Does that again, given the logarithm, and takes `deltas` from after the softmax to before the scale.
    void (*softmax_backward)(float* row, int count, float scale, float log_sum, float* deltas);
};

struct Kernels {
    ElementKernels element;
    ExponentialKernels exponential;
    GateKernels gate;
    NormalizeKernels normalize;
    ProductKernels product;
    SpatialKernels spatial;
    StencilKernels stencil;
    WinogradKernels winograd;
};

#define STOKER_DECLARE_KERNELS(level)         \
    namespace level {                         \
    ElementKernels element_kernels();         \
    ExponentialKernels exponential_kernels(); \
    GateKernels gate_kernels();               \
    NormalizeKernels normalize_kernels();     \
    ProductKernels product_kernels();         \
    SpatialKernels spatial_kernels();         \
    StencilKernels stencil_kernels();         \
    WinogradKernels winograd_kernels();       \
    }
STOKER_DECLARE_KERNELS(baseline)
STOKER_DECLARE_KERNELS(avx2)
STOKER_DECLARE_KERNELS(avx512)
#undef STOKER_DECLARE_KERNELS

}  // namespace stoker
