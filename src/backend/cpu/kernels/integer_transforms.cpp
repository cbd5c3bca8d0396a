// Winograd's F(4x4, 3x3) in integers, where it is exact. The kernel's transform is scaled by 24 on each axis
// to clear its fractions, and the output's divides that out. Transformed bytes stay within 100 * 255 and
// transformed weights within 144 * 127, so both fit 16 bits. Sums may wrap on the way, which does no harm.

#include "backend/cpu/integer_kernels.h"
#include "backend/cpu/kernels/integer_vector.h"

namespace stoker::STOKER_LEVEL {
namespace {

/// Applies `rule` down the columns of a square, and then along its rows.
template <int from, int to, typename Lanes, typename Load, typename Rule, typename Store>
STOKER_FLATTEN STOKER_INLINE void transform(Load load, Rule rule, Store store) {
    Lanes half[to][from];
    for (int column = 0; column < from; ++column) {
        Lanes in[from], out[to];
        unrolled<from>([&](int row) { in[row] = load(row * from + column); });
        STOKER_FLATTEN_CALLS rule(in, out);
        unrolled<to>([&](int row) { half[row][column] = out[row]; });
    }
    for (int row = 0; row < to; ++row) {
        Lanes out[to];
        STOKER_FLATTEN_CALLS rule(half[row], out);
        unrolled<to>([&](int column) { store(row, column, out[column]); });
    }
}

void transform_kernel(const int32_t* cells, ptrdiff_t cell_step, size_t words, int32_t* points,
                      ptrdiff_t step) {
    for (size_t word = 0; word < words; word += kLanes) {
        transform<3, kTileReach, Pairs>(
            [&](int cell) { return load_pairs(cells + cell * cell_step + word); },
            [](const Pairs* g, Pairs* u) {
                const Pairs ends = g[0] + g[2], weighted = g[0] + times<4>(g[2]);
                u[0] = times<4>(g[0]) + times<2>(g[0]);
                u[1] = times<4>(Pairs{} - ends - g[1]);
                u[2] = times<4>(g[1] - ends);
                u[3] = weighted + times<2>(g[1]);
                u[4] = weighted - times<2>(g[1]);
                u[5] = times<4>(g[2]) + times<2>(g[2]);  // the output's transform supplies another 4
            },
            [&](int row, int column, Pairs u) {
                store_pairs(points + (row * kTileReach + column) * step + word, u);
            });
    }
}

void transform_input(const uint8_t* const* pixels, int channels, int32_t* points, ptrdiff_t step) {
    for (int first = 0; first < channels; first += 2 * kLanes) {
        transform<kTileReach, kTileReach, Pairs>(
            [&](int cell) { return widen_to_pairs(pixels[cell] + first); },
            [](const Pairs* d, Pairs* v) {
                const Pairs even = d[4] - d[2], odd = d[3] - d[1];
                const Pairs far_even = d[4] - times<4>(d[2]), far_odd = d[3] - times<4>(d[1]);
                v[0] = times<4>(d[0] - d[2]) + even;
                v[1] = far_even + far_odd;
                v[2] = far_even - far_odd;
                v[3] = even + times<2>(odd);
                v[4] = even - times<2>(odd);
                v[5] = d[5] - d[3] - times<4>(odd);
            },
            [&](int row, int column, Pairs v) {
                store_pairs(points + (row * kTileReach + column) * step + first / 2, v);
            });
    }
}

void transform_output(const int32_t* points, ptrdiff_t step, int tiles, int filters, bool adds,
                      int32_t* rows) {
    for (ptrdiff_t tile = 0; tile < tiles; ++tile) {
        for (int first = 0; first < filters; first += kLanes) {
            transform<kTileReach, kTileSide, Words>(
                [&](int point) { return load_words(points + point * step + tile * filters + first); },
                [](const Words* m, Words* y) {
                    const Words near_sum = m[1] + m[2], near_gap = m[1] - m[2];
                    const Words far_sum = m[3] + m[4], far_gap = times<2>(m[3] - m[4]);
                    y[0] = m[0] + near_sum + far_sum;
                    y[1] = near_gap + far_gap;
                    y[2] = near_sum + times<4>(far_sum);
                    y[3] = near_gap + times<4>(far_gap + m[5]);
                },
                [&](ptrdiff_t row, int column, Words y) {
                    int32_t* target = rows + ((row * tiles + tile) * kTileSide + column) * filters + first;
                    store_words(target, adds ? load_words(target) + divide_by_576(y) : divide_by_576(y));
                });
        }
    }
}

}  // namespace

void add_integer_transforms(IntegerKernels& all) {
    all.transform_kernel = transform_kernel;
    all.transform_input = transform_input;
    all.transform_output = transform_output;
}

}  // namespace stoker::STOKER_LEVEL
