#pragma once

#include <cstddef>
#include <cstdint>

#include "stoker/backend/operands.h"

// The inner loops of INT8 inference. Each runs on one thread.
//
// A word is 32 bits of operands, which one lane multiplies by a word of weights and adds up. It is either a
// pair of 16-bit values, or a quad of bytes.
//
// Scratch memory and tables have kIntegerSlack bytes after their end, which the kernels may read, or
// overwrite if they write there. Tensors have none.

namespace stoker {

constexpr size_t kIntegerSlack = 512;
/// A product takes so many pixels at once.
constexpr int kProductPixels = 6;
/// And a stencil so many.
constexpr int kStencilPixels = 5;
/// Of Winograd's method on tiles of 4x4.
constexpr int kTileSide = 4, kTileReach = 6, kTilePoints = 36;

/// How sums become outputs: (sum + bias) * factor, the activation, and for bytes the rounding.
struct Ending {
    /// Each has a value for each filter, `repeats` times over.
    const int32_t* biases = nullptr;
    const float* factors = nullptr;
    int repeats = 1;
    Activation activation = Activation::linear;
    float last_factor = 1;  ///< After an activation other than linear, relu and leaky.
    int zero_point = 0;
};

/// sums[pixel][filter] = the sum over a pixel's words, which lie in `runs` runs of `words` each.
struct IntegerProduct {
    const std::byte* operands = nullptr;
    const int32_t* starts = nullptr;  ///< Of each pixel, in bytes. It is padded to whole groups of pixels.
    int pixels = 0, runs = 1, words = 0;
    ptrdiff_t run_step = 0;  ///< In bytes.
    /// Panels of two vectors of filters, each [run][word][filter], from the last to the first. The last one
    /// may have one vector.
    const int32_t* weights = nullptr;
    int filters = 0;
    int32_t* sums = nullptr;  ///< Dense, with room for whole groups of pixels.
};

/// One row of a depthwise convolution. A word holds a channel of two pixels, one above the other.
struct IntegerStencil {
    const int32_t* const* rows = nullptr;  ///< size / 2 + 1 of them, padded, each [pixel][channel].
    const int32_t* weights = nullptr;      ///< [vector of channels][row][column][lane]
    int size = 0, stride = 0, channels = 0, pixels = 0;
    int32_t* sums = nullptr;  ///< Dense. It and the rows have room for whole groups of pixels.
};

/// (a - its zero point) * its factor, and the same for b if it has data.
struct IntegerSum {
    Tensor a, b, y;
    float a_factor = 1, b_factor = 1;
    int a_zero = 0, b_zero = 0, y_zero = 0;
    float slope = 1;  ///< Below 0.
};

struct ProductForm {
    int depth = 0;  ///< The values in a word.
    /// Bytes as its operands: `count` runs of `length`, each `step` after the one before.
    void (*stage)(const uint8_t* x, size_t count, size_t length, ptrdiff_t step,
                  std::byte* operands) = nullptr;
    void (*multiply)(const IntegerProduct& product) = nullptr;
};

struct IntegerKernels {
    const char* name = "";
    int lanes = 0;

    ProductForm pairs, quads;
    /// Quads are only for the kernels that keeps_headroom() names. Others would saturate.
    bool needs_headroom = false;
    bool has_vnni = false;  ///< Quads then take as long as pairs.

    /// Two rows of pixels as the words of a stencil.
    void (*stack)(const uint8_t* upper, const uint8_t* lower, size_t count, size_t length, ptrdiff_t step,
                  int32_t* words) = nullptr;
    void (*stencil)(const IntegerStencil& stencil) = nullptr;

    // Winograd's transforms. A step is from one point, or cell, to the next.

    /// From 9 cells of so many words, which fill whole vectors.
    void (*transform_kernel)(const int32_t* cells, ptrdiff_t cell_step, size_t words, int32_t* points,
                             ptrdiff_t step) = nullptr;
    /// From 6x6 pixels. The channels fill whole vectors of pairs.
    void (*transform_input)(const uint8_t* const* pixels, int channels, int32_t* points,
                            ptrdiff_t step) = nullptr;
    /// Of tiles that lie side by side, into four dense rows. Each sum must be within 2^25.
    /// With `adds` it is added to what they hold.
    void (*transform_output)(const int32_t* points, ptrdiff_t step, int tiles, int filters, bool adds,
                             int32_t* rows) = nullptr;

    /// The sums are dense, and y has bytes or FP32.
    void (*finish)(const Ending& ending, const int32_t* sums, const Tensor& y) = nullptr;
    void (*sum)(const IntegerSum& sum) = nullptr;
    /// One of y's rows, counted over all images.
    void (*max_pool)(const Tensor& x, const PoolWindow& window, size_t row, const Tensor& y) = nullptr;
};

#define STOKER_DECLARE_KERNELS(level)                 \
    namespace level {                                 \
    void add_integer_elements(IntegerKernels& all);   \
    void add_integer_products(IntegerKernels& all);   \
    void add_integer_transforms(IntegerKernels& all); \
    }
STOKER_DECLARE_KERNELS(baseline)
STOKER_DECLARE_KERNELS(avx2)
STOKER_DECLARE_KERNELS(avx2_vnni)
STOKER_DECLARE_KERNELS(avx512_vnni)
#undef STOKER_DECLARE_KERNELS

}  // namespace stoker
