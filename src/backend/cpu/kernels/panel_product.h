#pragma once

#include "backend/cpu/kernels.h"
#include "backend/cpu/kernels/vector.h"

// Matrix products on operands that the Winograd transforms have already packed into panels.

namespace stoker::STOKER_LEVEL {

constexpr size_t kPanel = PanelMatrices::kPanel;
constexpr int kPanelVectors = kPanel / kLanes;
/// Rows of the result that the registers hold at once.
constexpr int kBlockRows = kLanes == 16 ? 8 : kLanes == 8 ? 2 : 1;
/// This many rows of a panel of b, 16 KB, stay in the first-level cache while a streams past.
constexpr size_t kDepthStep = 128;

/// kBlockRows rows of one panel of the result.
struct Block {
    Vector sums[kBlockRows][kPanelVectors];

    STOKER_INLINE Block(const float* c, bool accumulate) {
        unrolled<kBlockRows * kPanelVectors>([&](int i) {
            sums[i / kPanelVectors][i % kPanelVectors] =
                accumulate ? load_vector(c + size_t{kLanes} * i) : Vector{};
        });
    }

    template <size_t row_stride, size_t depth_stride>
    STOKER_INLINE void add_products(const float* a, const float* b, size_t depth) {
#pragma GCC unroll 4
        for (size_t k = 0; k < depth; ++k) {
            Vector right[kPanelVectors];
            unrolled<kPanelVectors>(
                [&](int v) { right[v] = load_vector(b + k * kPanel + size_t{kLanes} * v); });
            unrolled<kBlockRows>([&](int row) {
                const float left = a[row * row_stride + k * depth_stride];
                unrolled<kPanelVectors>([&](int v) { sums[row][v] += left * right[v]; });
            });
        }
    }

    STOKER_INLINE void save(float* c) const {
        unrolled<kBlockRows * kPanelVectors>(
            [&](int i) { store_vector(c + size_t{kLanes} * i, sums[i / kPanelVectors][i % kPanelVectors]); });
    }
};

/// Fetches the memory that follows a piece of work, a few lines at each step of that work.
struct Lookahead {
    const float* next;
    const float* end;

    STOKER_INLINE void fetch(int lines) {
        for (; lines > 0 && next < end; --lines, next += 16) prefetch(next);
    }
};

inline void multiply(const PanelMatrices& a, const PanelMatrices& b, size_t matrix, size_t rows,
                     const PanelMatrices& c) {
    const int lines_per_block = static_cast<int>(2 * kPanel * kBlockRows / rows + 1);
    for (size_t column = 0; column < c.columns; column += kPanel) {
        for (size_t start = 0; start < a.columns; start += kDepthStep) {
            const size_t end = smaller(start + kDepthStep, a.columns);
            // b is read once, in the order of memory, and is usually too large for the caches.
            const float* following = b.at(matrix, end, column);
            Lookahead ahead{following,
                            smaller<const float*>(following + (end - start) * kPanel, b.data + b.floats())};
            for (size_t row = 0; row < rows; row += kBlockRows) {
                Block block(c.at(matrix, row, column), start > 0);
                for (size_t k = start; k < end; k += kPanel) {
                    ahead.fetch(lines_per_block);
                    block.add_products<kPanel, 1>(a.at(matrix, row, k), b.at(matrix, k, column), kPanel);
                }
                block.save(c.at(matrix, row, column));
            }
        }
    }
}

inline void multiply_transposed(const PanelMatrices& a, const PanelMatrices& b, size_t matrix, size_t rows,
                                bool accumulate, const PanelMatrices& c) {
    for (size_t column = 0; column < c.columns; column += kPanel) {
        for (size_t start = 0; start < rows; start += kDepthStep) {
            for (size_t row = 0; row < c.rows; row += kBlockRows) {
                float* result = c.at(matrix, row, column);
                Block block(result, accumulate || start > 0);
                const float* following = result + kBlockRows * kPanel;
                Lookahead{following, c.data + c.floats()}.fetch(2 * kBlockRows);
                block.add_products<1, kPanel>(a.at(matrix, start, row), b.at(matrix, start, column),
                                              smaller(kDepthStep, rows - start));
                block.save(result);
            }
        }
    }
}

}  // namespace stoker::STOKER_LEVEL
