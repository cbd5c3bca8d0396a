#pragma once

#include "backend/cpu/kernels/vector.h"

// Winograd's transforms for 3x3 kernels and tiles of 4x4 outputs, along one axis:
//   y = Aᵀ [(G g Gᵀ) ⊙ (Bᵀ d B)] A        and so        dg = Gᵀ [(A dy Aᵀ) ⊙ (Bᵀ d B)] G
// The input's delta is a convolution too, with the kernel mirrored. It has BackwardInput and BackwardOutput.

namespace stoker::STOKER_LEVEL {

/// F(4, 3), on the points 0, ±1, ±2 and infinity: 6 products for 12.
struct StrideOne {
    struct Input {  // Bᵀ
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

    struct Output {  // Aᵀ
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

    struct OutputDelta {  // A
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

    struct Kernel {  // G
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

    struct KernelDelta {  // Gᵀ
        static constexpr int kIn = 6, kOut = 3;
        static STOKER_INLINE void apply(const Vector* u, Vector* r) {
            const Vector sum1 = u[1] + u[2], sum2 = u[3] + u[4];
            r[0] = u[0] * 0.25F - sum1 * (1.F / 6) + sum2 * (1.F / 24);
            r[1] = (u[2] - u[1]) * (1.F / 6) + (u[3] - u[4]) * (1.F / 12);
            r[2] = (sum2 - sum1) * (1.F / 6) + u[5];
        }
    };

    using BackwardInput = Input;
    using BackwardOutput = Output;
};

/// The even inputs meet the outer two taps, and the odd inputs the middle one. Both go through F(4, 2), on
/// the points 0, ±1, 2 and infinity, where the single tap vanishes: 9 products for 12. A point's two lie side
/// by side, and are added before Aᵀ.
struct StrideTwo {
    /// The rows of Bᵀ for the finite points, on values and results that lie `step` apart.
    template <ptrdiff_t step>
    static STOKER_INLINE void evaluate(const Vector* d, Vector* r) {
        const Vector at_two = d[3 * step] - d[step];
        r[0] = at_two + 2.F * (d[0] - d[2 * step]);
        r[step] = at_two - (d[step] + d[2 * step]);
        r[2 * step] = at_two + 3.F * (d[step] - d[2 * step]);
        r[3 * step] = at_two;
    }

    /// Aᵀ without the point at infinity, likewise.
    template <ptrdiff_t step>
    static STOKER_INLINE void combine(const Vector* m, Vector* r) {
        const Vector sum = m[step] + m[2 * step], difference = m[step] - m[2 * step];
        r[0] = m[0] + sum + m[3 * step];
        r[step] = difference + 2.F * m[3 * step];
        r[2 * step] = sum + 4.F * m[3 * step];
        r[3 * step] = difference + 8.F * m[3 * step];
    }

    struct Input {
        static constexpr int kIn = 9, kOut = 9;
        static STOKER_INLINE void apply(const Vector* d, Vector* r) {
            evaluate<2>(d, r);
            evaluate<2>(d + 1, r + 1);
            r[8] = (d[8] - d[4]) - 2.F * r[6];
        }
    };

    struct Output {
        static constexpr int kIn = 5, kOut = 4;
        static STOKER_INLINE void apply(const Vector* m, Vector* r) {
            combine<1>(m, r);
            r[3] = r[3] + m[4];
        }
    };

    struct OutputDelta {
        static constexpr int kIn = 4, kOut = 5;
        static STOKER_INLINE void apply(const Vector* y, Vector* r) {
            const Vector even = y[0] + y[2], odd = y[1] + y[3];
            r[0] = y[0];
            r[1] = even + odd;
            r[2] = even - odd;
            r[3] = (y[0] + 4.F * y[2]) + 2.F * (y[1] + 4.F * y[3]);
            r[4] = y[3];
        }
    };

    struct Kernel {
        static constexpr int kIn = 3, kOut = 9;
        static STOKER_INLINE void apply(const Vector* g, Vector* r) {
            r[0] = g[0] * 0.5F;
            r[1] = g[1] * 0.5F;
            r[2] = (g[0] + g[2]) * -0.5F;
            r[3] = g[1] * -0.5F;
            r[4] = (g[2] - g[0]) * (1.F / 6);
            r[5] = g[1] * (-1.F / 6);
            r[6] = (g[0] + 2.F * g[2]) * (1.F / 6);
            r[7] = g[1] * (1.F / 6);
            r[8] = g[2];
        }
    };

    struct KernelDelta {
        static constexpr int kIn = 9, kOut = 3;
        static STOKER_INLINE void apply(const Vector* u, Vector* r) {
            r[0] = (u[0] - u[2]) * 0.5F + (u[6] - u[4]) * (1.F / 6);
            r[1] = (u[1] - u[3]) * 0.5F + (u[7] - u[5]) * (1.F / 6);
            r[2] = (u[8] - u[2] * 0.5F) + (u[4] + 2.F * u[6]) * (1.F / 6);
        }
    };

    struct BackwardInput {
        static constexpr int kIn = 5, kOut = 5;
        static STOKER_INLINE void apply(const Vector* d, Vector* r) {
            evaluate<1>(d, r);
            r[4] = (d[4] - d[2]) - 2.F * r[3];
        }
    };

    /// Here the middle tap gives the even results, and the outer ones the odd.
    struct BackwardOutput {
        static constexpr int kIn = 9, kOut = 8;
        static STOKER_INLINE void apply(const Vector* m, Vector* r) {
            combine<2>(m + 1, r);
            combine<2>(m, r + 1);
            r[7] = r[7] + m[8];
        }
    };
};

/// Which matrix a cell of a transformed square belongs to. Of 9x9, those of one pair of points follow each
/// other.
template <int side>
STOKER_INLINE constexpr ptrdiff_t matrix_of(int row, int column) {
    if (side != 9) return row * side + column;
    const int rows = row < 8 ? 2 : 1, columns = column < 8 ? 2 : 1;
    return row / 2 * 18 + column / 2 * 2 * rows + row % 2 * columns + column % 2;
}

}  // namespace stoker::STOKER_LEVEL
