// The transforms of Winograd's F(4x4, 3x3), on the points 0, ±1, ±2 and infinity:
//   y = Aᵀ [(G g Gᵀ) ⊙ (Bᵀ d B)] A        and so        dg = Gᵀ [(A dy Aᵀ) ⊙ (Bᵀ d B)] G

#include "backend/cpu/kernels/activation.h"
#include "backend/cpu/kernels/panel.h"

namespace stoker::STOKER_LEVEL {
namespace {

struct InputRule {  // Bᵀ
    static constexpr int kIn = 6, kOut = 6;
    static STOKER_INLINE void apply(const Vector* d, Vector* r) {
        const Vector even1 = d[4] - 4.F * d[2], odd1 = d[3] - 4.F * d[1];
        const Vector even2 = d[4] - d[2], odd2 = d[3] - d[1];
        r[0] = 4.F * (d[0] - d[2]) + even2;
        r[1] = even1 + odd1;
        r[2] = even1 - odd1;
        r[3] = even2 + 2.F * odd2;
        r[4] = even2 - 2.F * odd2;
        r[5] = (d[5] - d[3]) - 4.F * odd2;
    }
};

struct OutputRule {  // Aᵀ
    static constexpr int kIn = 6, kOut = 4;
    static STOKER_INLINE void apply(const Vector* m, Vector* r) {
        const Vector sum1 = m[1] + m[2], difference1 = m[1] - m[2];
        const Vector sum2 = m[3] + m[4], difference2 = m[3] - m[4];
        r[0] = m[0] + sum1 + sum2;
        r[1] = difference1 + 2.F * difference2;
        r[2] = sum1 + 4.F * sum2;
        r[3] = difference1 + 8.F * difference2 + m[5];
    }
};

struct OutputDeltaRule {  // A
    static constexpr int kIn = 4, kOut = 6;
    static STOKER_INLINE void apply(const Vector* y, Vector* r) {
        const Vector even1 = y[0] + y[2], odd1 = y[1] + y[3];
        const Vector even2 = y[0] + 4.F * y[2], odd2 = y[1] + 4.F * y[3];
        r[0] = y[0];
        r[1] = even1 + odd1;
        r[2] = even1 - odd1;
        r[3] = even2 + 2.F * odd2;
        r[4] = even2 - 2.F * odd2;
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

/// The pixels of a tile of `side` cells around its 4x4 outputs; null where it has none.
template <int side>
struct TilePixels {
    float* cells[side * side];

    STOKER_INLINE TilePixels(const Tensor& t, const TileGrid& grid, size_t tile) {
        constexpr int kSkipped = (6 - side) / 2;
        const int32_t* rows = grid.rows + 6 * (tile / grid.across) + kSkipped;
        const int32_t* columns = grid.columns + 6 * (tile % grid.across) + kSkipped;
        for (int i = 0; i < side; ++i) {
            for (int j = 0; j < side; ++j) {
                const bool inside = (rows[i] | columns[j]) >= 0;
                cells[i * side + j] = inside ? t.pixel<float>(rows[i] + columns[j]) : nullptr;
            }
        }
    }
};

template <typename Rule>
void transform_tiles(const Tensor& x, const TileRange& tiles, const TileMatrices& matrices) {
    const TileMatrices v = matrices;
    for (size_t i = 0; i < tiles.count; ++i) {
        const TilePixels<Rule::kIn> pixels(x, tiles.grid, tiles.first + i);
        for (int c = 0; c < x.channels; c += kLanes) {
            float* out = v.first.data + i * v.first.row_step + column_offset(v.first, c);
            transform_square<Rule>(
                [&](int cell) {
                    return pixels.cells[cell] != nullptr ? load_vector(pixels.cells[cell] + c) : Vector(0.F);
                },
                [&](int cell, Vector value) { store_vector(out + cell * v.spacing, value); });
        }
    }
}

template <bool finish>
void restore_tiles(const TileMatrices m, const TileRange& tiles, const Epilogue epilogue, const Tensor& y) {
    for (size_t i = 0; i < tiles.count; ++i) {
        const TilePixels<4> pixels(y, tiles.grid, tiles.first + i);
        for (int c = 0; c < y.channels; c += kLanes) {
            const float* in = m.first.data + i * m.first.row_step + column_offset(m.first, c);
            const Vector bias = finish ? load_vector(epilogue.bias + c) : Vector(0.F);
            transform_square<OutputRule>([&](int cell) { return load_vector(in + cell * m.spacing); },
                                         [&](int cell, Vector value) {
                                             if (finish)
                                                 value = Rectifier{epilogue.slope}.value(value + bias);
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

void restore_output(const TileMatrices& m, const TileRange& tiles, const Epilogue& epilogue,
                    const Tensor& y) {
    (epilogue.bias != nullptr ? restore_tiles<true> : restore_tiles<false>)(m, tiles, epilogue, y);
}

/// One row of `u`; cell i of its kernels starts at cells + i * step.
void transform_kernel_row(const float* cells, ptrdiff_t step, ptrdiff_t row, int first_column, int columns,
                          const TileMatrices u) {
    for (int c = 0; c < columns; c += kLanes) {
        float* out = u.first.data + row * u.first.row_step + column_offset(u.first, first_column + c);
        transform_square<KernelRule>(
            [&](int cell) { return load_vector(cells + cell * step + c); },
            [&](int cell, Vector value) { store_vector(out + cell * u.spacing, value); });
    }
}

void transform_kernel(const float* kernel, int channels, int filters, const TileMatrices& u) {
    constexpr int kGroup = 32;
    constexpr ptrdiff_t kRow = ptrdiff_t{9} * kPanel;
    for (int filter = 0; filter < filters; filter += kPanel) {
        const int width = smaller(kPanel, filters - filter);
        for (int first = 0; first < channels; first += kGroup) {
            const int count = smaller(kGroup, channels - first);
            float turned[kGroup * kRow];  // [channel][cell][filter]
            for (ptrdiff_t cell = 0; cell < 9; ++cell) {
                transpose(kernel + (ptrdiff_t{9} * filter + cell) * channels + first, ptrdiff_t{9} * channels,
                          width, count, turned + cell * kPanel, kRow);
            }
            for (int c = 0; c < count; ++c)
                transform_kernel_row(turned + c * kRow, kPanel, first + c, filter, width, u);
        }
    }
}

void transform_mirrored_kernel(const float* kernel, int channels, int filters, int columns,
                               const TileMatrices& u) {
    for (ptrdiff_t filter = 0; filter < filters; ++filter)
        transform_kernel_row(kernel + (filter * 9 + 8) * channels, -ptrdiff_t{channels}, filter, 0, columns,
                             u);
}

void add_kernel_delta(const TileMatrices& matrices, int channels, int filters, float* kernel_delta) {
    const TileMatrices du = matrices;
    for (ptrdiff_t filter = 0; filter < filters; ++filter) {
        for (int c = 0; c < channels; c += kLanes) {
            const float* in = du.first.data + filter * du.first.row_step + column_offset(du.first, c);
            float* out = kernel_delta + filter * 9 * channels + c;
            transform_square<KernelDeltaRule>([&](int cell) { return load_vector(in + cell * du.spacing); },
                                              [&](int cell, Vector value) {
                                                  float* at = out + ptrdiff_t{cell} * channels;
                                                  store_vector(at, load_vector(at) + value);
                                              });
        }
    }
}

}  // namespace

WinogradKernels winograd_kernels() {
    return {transform_tiles<InputRule>, transform_tiles<OutputDeltaRule>, restore_output,
            transform_kernel,           transform_mirrored_kernel,        add_kernel_delta};
}

}  // namespace stoker::STOKER_LEVEL
