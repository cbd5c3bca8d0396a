#pragma once

#include <cstddef>

#include "backend/cpu/kernels.h"

// The inner loops of inference in floating point. Between them, values lie in *planes*: a plane holds one
// vector of channels for some pixels, so that the distance between pixels is known when the loops are
// compiled.

namespace stoker {

/// Where some vectors of channels go, for some rows of pixels. All steps count floats.
struct LinkTarget {
    float* data;
    ptrdiff_t pixel_step, row_step, vector_step;
    int last_lanes;  ///< So many of the last vector are stored.
};

/// Each pixel is the start of `runs` runs of `run_length` values. With `in_planes` it has one run, which
/// goes on in the next plane after each vector.
struct LinkSource {
    const float* data;
    ptrdiff_t pixel_step, row_step, run_step;
    int runs, run_length;
    bool in_planes;
    ptrdiff_t ahead = 0;  ///< In planes, what lies so far after each value is fetched on the way.
};

/// target = max(sum, slope * sum) + addend, with sum = bias + source * weights, for 1 to 3 vectors of
/// filters.
struct LinkProduct {
    int rows, pixels, vectors;
    LinkSource source;
    const float* bias;
    /// Those vectors for each value of the runs. As many floats after them are fetched on the way, for the
    /// next product.
    const float* weights;
    float slope;
    LinkTarget target;
    const float* addend;  ///< May be null. Only for one row.
    ptrdiff_t addend_step;
};

/// The same without an addend for one vector of a depthwise convolution, whose source is a padded plane.
struct LinkStencil {
    int rows, pixels, size, stride;
    const float* source;  ///< At the first column of the padding.
    /// Where each of the source's `height` rows starts. The first window starts at row `top`, and rows
    /// outside count as 0.
    const ptrdiff_t* row_starts;
    int top, height;
    const float* weights;  ///< The bias, and then each tap.
    float slope;
    LinkTarget target;
};

constexpr bool has_link_stencil(int size, int stride) {
    return (size == 3 || size == 5) && stride <= 2;
}

/// Some of Winograd's tiles, each with the addresses of its pixels. Those outside the image have the address
/// of zeros if they are read, and of spare room if they are written.
struct TileBlock {
    int tiles, stride;
    DataType type;
    const void* const* sources;
    const void* const* addends;  ///< May be null.
    void* const* targets;
    /// The transformed source: for each product, and in it for each plane, a vector for each tile.
    float* transformed;
    /// With a stride of 2, a product follows the last plane of the one before like a further plane.
    ptrdiff_t plane_step, product_step;
    int planes;
};

/// One panel of filters on a TileBlock.
struct TilePanel {
    int first_channel, vectors;
    const float* weights;  ///< [product][channel][filter]
    Epilogue epilogue;     ///< Its bias starts with the panel.
    float* sums;           ///< Room for each point, and in it for three planes.
    /// Pixels of the source that are fetched on the way, for the next block.
    const void* const* ahead;
    ptrdiff_t ahead_count;
};

struct LinkKernels {
    void (*multiply)(const LinkProduct& product);
    void (*correlate)(const LinkStencil& stencil);
    /// Copies x, of either type, to planes whose last vector ends in zeros.
    void (*split)(const Tensor& x, const LinkTarget& planes);
    /// Writes `count` runs of `vectors` vectors of 0, which start `step` floats apart.
    void (*clear)(float* first, size_t count, int vectors, ptrdiff_t step);

    /// Fills the planes from `begin` to `end`.
    void (*transform_tiles)(const TileBlock& block, int begin, int end);
    /// Multiplies them, and finishes and stores the panel's channels of the tiles.
    void (*finish_tiles)(const TileBlock& block, const TilePanel& panel);
};

const LinkKernels& link_kernels(VectorLevel level);

#define STOKER_DECLARE_KERNELS(level)  \
    namespace level {                  \
    const LinkKernels& link_kernels(); \
    }
STOKER_DECLARE_KERNELS(baseline)
STOKER_DECLARE_KERNELS(avx2)
STOKER_DECLARE_KERNELS(avx512)
#undef STOKER_DECLARE_KERNELS

}  // namespace stoker
