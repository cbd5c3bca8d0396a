// The transforms of Winograd's F(4x4, 3x3), on the points 0, ±1, ±2 and infinity:
//   y = Aᵀ [(G g Gᵀ) ⊙ (Bᵀ d B)] A        and so        dg = Gᵀ [(A dy Aᵀ) ⊙ (Bᵀ d B)] G

#include "backend/cpu/kernels/epilogue.h"
#include "backend/cpu/kernels/panel_product.h"

namespace stoker::STOKER_LEVEL {
namespace {

struct InputRule {  // Bᵀ
    static constexpr int kIn = 6, kOut = 6;
    static STOKER_INLINE void apply(const Vector* d, Vector* r) {
        const Vector even1 = d[4] - 4 * d[2], odd1 = d[3] - 4 * d[1];
        const Vector even2 = d[4] - d[2], odd2 = d[3] - d[1];
        r[0] = 4 * (d[0] - d[2]) + even2;
        r[1] = even1 + odd1;
        r[2] = even1 - odd1;
        r[3] = even2 + 2 * odd2;
        r[4] = even2 - 2 * odd2;
        r[5] = (d[5] - d[3]) - 4 * odd2;
    }
};

struct OutputRule {  // Aᵀ
    static constexpr int kIn = 6, kOut = 4;
    static STOKER_INLINE void apply(const Vector* m, Vector* r) {
        const Vector sum1 = m[1] + m[2], difference1 = m[1] - m[2];
        const Vector sum2 = m[3] + m[4], difference2 = m[3] - m[4];
        r[0] = m[0] + sum1 + sum2;
        r[1] = difference1 + 2 * difference2;
        r[2] = sum1 + 4 * sum2;
        r[3] = difference1 + 8 * difference2 + m[5];
    }
};

struct OutputDeltaRule {  // A
    static constexpr int kIn = 4, kOut = 6;
    static STOKER_INLINE void apply(const Vector* y, Vector* r) {
        const Vector even1 = y[0] + y[2], odd1 = y[1] + y[3];
        const Vector even2 = y[0] + 4 * y[2], odd2 = y[1] + 4 * y[3];
        r[0] = y[0];
        r[1] = even1 + odd1;
        r[2] = even1 - odd1;
        r[3] = even2 + 2 * odd2;
        r[4] = even2 - 2 * odd2;
        r[5] = y[3];
    }
};

struct KernelRule {  // G
    static constexpr int kIn = 3, kOut = 6;
    static STOKER_INLINE void apply(const Vector* g, Vector* r) {
        const Vector even1 = (g[0] + g[2]) * (-1.F / 6), even2 = g[0] * (1.F / 24) + g[2] * (1.F / 6);
        r[0] = g[0] * 0.25F;
        r[1] = even1 - g[1] * (1.F / 6);
        r[2] = even1 + g[1] * (1.F / 6);
        r[3] = even2 + g[1] * (1.F / 12);
        r[4] = even2 - g[1] * (1.F / 12);
        r[5] = g[2];
    }
};

struct KernelDeltaRule {  // Gᵀ
    static constexpr int kIn = 6, kOut = 3;
    static STOKER_INLINE void apply(const Vector* u, Vector* r) {
        const Vector sum1 = u[1] + u[2], sum2 = u[3] + u[4];
        r[0] = u[0] * 0.25F - sum1 * (1.F / 6) + sum2 * (1.F / 24);
        r[1] = (u[2] - u[1]) * (1.F / 6) + (u[3] - u[4]) * (1.F / 12);
        r[2] = (sum2 - sum1) * (1.F / 6) + u[5];
    }
};

/// Applies a rule down the columns of a square of vectors and then along its rows.
/// read(cell) and write(cell, value) count cells row by row.
template <typename Rule, typename Reader, typename Writer>
STOKER_INLINE void transform_square(Reader read, Writer write) {
    Vector half[Rule::kOut][Rule::kIn];
    unrolled<Rule::kIn>([&](int column) {
        Vector in[Rule::kIn];
        Vector out[Rule::kOut];
        unrolled<Rule::kIn>([&](int row) { in[row] = read(row * Rule::kIn + column); });
        Rule::apply(in, out);
        unrolled<Rule::kOut>([&](int row) { half[row][column] = out[row]; });
    });
    unrolled<Rule::kOut>([&](int row) {
        Vector out[Rule::kOut];
        Rule::apply(half[row], out);
        unrolled<Rule::kOut>([&](int column) { write(row * Rule::kOut + column, out[column]); });
    });
}

/// The pixels of a tile of `side` cells around its 4x4 outputs; null outside the tensor.
template <int side>
struct TilePixels {
    float* cells[side * side];

    STOKER_INLINE TilePixels(const Tensor& t, size_t tile) {
        constexpr int kMargin = (side - 4) / 2;
        const size_t across = (t.width + 3) / 4, down = (t.height + 3) / 4;
        const size_t image = tile / (across * down);
        const int top = static_cast<int>(tile / across % down) * 4 - kMargin;
        const int left = static_cast<int>(tile % across) * 4 - kMargin;
        const bool exists = image < static_cast<size_t>(t.images);
        for (int i = 0; i < side; ++i) {
            const bool row_inside = exists && top + i >= 0 && top + i < t.height;
            for (int j = 0; j < side; ++j) {
                const bool inside = row_inside && left + j >= 0 && left + j < t.width;
                cells[i * side + j] =
                    inside ? t.pixel<float>((image * t.height + top + i) * t.width + left + j) : nullptr;
            }
        }
    }
};

template <typename Rule>
void transform_tiles(const Tensor& x, const TileRange& tiles, const PanelMatrices& v) {
    const size_t spacing = v.spacing();
    for (size_t i = 0; i < tiles.count; ++i) {
        const TilePixels<Rule::kIn> pixels(x, tiles.first + i);
        for (int c = 0; c < x.channels; c += kLanes) {
            float* out = v.at(0, tiles.row + i, c);
            transform_square<Rule>(
                [&](int cell) {
                    return pixels.cells[cell] != nullptr ? load_vector(pixels.cells[cell] + c) : Vector{};
                },
                [&](int cell, Vector value) { store_vector(out + cell * spacing, value); });
        }
    }
}

/// `epilogue` is read only if `finish`.
template <bool finish>
void restore_tiles(const PanelMatrices& m, const TileRange& tiles, const Epilogue& epilogue,
                   const Tensor& y) {
    const size_t spacing = m.spacing();
    const float slope = epilogue.slope;
    for (size_t i = 0; i < tiles.count; ++i) {
        const TilePixels<4> pixels(y, tiles.first + i);
        for (int c = 0; c < y.channels; c += kLanes) {
            const float* in = m.at(0, tiles.row + i, c);
            const Vector bias = finish ? load_vector(epilogue.bias + c) : Vector{};
            transform_square<OutputRule>([&](int cell) { return load_vector(in + cell * spacing); },
                                         [&](int cell, Vector value) {
                                             if (finish) value = rectified(value + bias, slope);
                                             if (pixels.cells[cell] != nullptr)
                                                 store_vector(pixels.cells[cell] + c, value);
                                         });
        }
        if (!finish || epilogue.rest == Activation::linear) continue;
        for (float* pixel : pixels.cells) {
            if (pixel != nullptr)
                activate_pixels(epilogue.rest, {pixel, y.type, 1, 1, 1, y.channels, y.channels});
        }
    }
}

void restore_output(const PanelMatrices& m, const TileRange& tiles, const Tensor& y) {
    restore_tiles<false>(m, tiles, {}, y);
}

/// One row of one panel; cell i of its kernels starts at cells + i * step.
STOKER_INLINE void transform_kernel_row(const float* cells, ptrdiff_t step, float* out, size_t spacing) {
    for (size_t lane = 0; lane < kPanel; lane += kLanes) {
        transform_square<KernelRule>(
            [&](int cell) { return load_vector(cells + cell * step + lane); },
            [&](int cell, Vector value) { store_vector(out + cell * spacing + lane, value); });
    }
}

void transform_kernel(const float* kernel, size_t column, const PanelMatrices& u) {
    constexpr size_t kGroup = 16;  // channels of one cache line
    const size_t channels = u.rows;
    for (size_t first = 0; first < channels; first += kGroup) {
        alignas(64) float turned[kGroup][9][kPanel];
        for (size_t filter = 0; filter < kPanel; ++filter) {
            for (size_t cell = 0; cell < 9; ++cell) {
                const float* line = kernel + ((column + filter) * 9 + cell) * channels + first;
                for (size_t c = 0; c < kGroup; ++c) turned[c][cell][filter] = line[c];
            }
        }
        for (size_t c = 0; c < kGroup; ++c)
            transform_kernel_row(turned[c][0], kPanel, u.at(0, first + c, column), u.spacing());
    }
}

void transform_mirrored_kernel(const float* kernel, size_t column, const PanelMatrices& u) {
    for (size_t filter = 0; filter < u.rows; ++filter) {
        const float* last_cell = kernel + (filter * 9 + 8) * u.columns + column;
        transform_kernel_row(last_cell, -static_cast<ptrdiff_t>(u.columns), u.at(0, filter, column),
                             u.spacing());
    }
}

void add_kernel_delta(const PanelMatrices& du, size_t filter, float* kernel_delta) {
    const size_t spacing = du.spacing();
    const size_t channels = du.columns;
    for (size_t c = 0; c < channels; c += kLanes) {
        const float* in = du.at(0, filter, c);
        float* out = kernel_delta + filter * 9 * channels + c;
        transform_square<KernelDeltaRule>([&](int cell) { return load_vector(in + cell * spacing); },
                                          [&](int cell, Vector value) {
                                              store_vector(out + cell * channels,
                                                           load_vector(out + cell * channels) + value);
                                          });
    }
}

}  // namespace

WinogradKernels winograd_kernels() {
    return {kBlockRows,
            transform_tiles<InputRule>,
            transform_tiles<OutputDeltaRule>,
            restore_output,
            restore_tiles<true>,
            transform_kernel,
            transform_mirrored_kernel,
            add_kernel_delta,
            multiply,
            multiply_transposed};
}

}  // namespace stoker::STOKER_LEVEL
