// The one matrix product behind all our convolutions. A block of the result stays in the registers while a
// piece of b, which stays in the first-level cache, is multiplied into it.

#include "backend/cpu/kernels/panel.h"

namespace stoker::STOKER_LEVEL {
namespace {

/// So many rows of two vectors fill the registers that the operands leave.
constexpr int kWideRows = kLanes == 16 ? 8 : kLanes == 8 ? 6 : 4;
/// Eight sums hide the latency of the multipliers.
constexpr int kNarrowRows = 8, kFewRows = 4;
constexpr int kPieceFloats = 4096;
constexpr int kLineFloats = 16;

/// Part of a product's depth and columns.
struct Piece {
    Runs depth;
    const float* a;  ///< Moved on to the piece's place in its runs.
    const float* b;  ///< Moved on to its first row.
    int first_column, end_column;
    bool adds, finishes;
    const float *ahead, *ahead_end;  ///< Memory that the next piece will read.
};

template <int rows, int vectors, typename Lanes>
STOKER_INLINE void save_block(Vector (&sums)[rows][vectors], const Product& p, const Piece& piece, int column,
                              float* const* c, Lanes last) {
    const ptrdiff_t offset = column_offset(p.c, column);
    const auto each = [&](auto visit) {
        unrolled<rows>([&](int i) {
            if constexpr (vectors == 2) visit(sums[i][0], c[i] + offset, 0, AllLanes{});
            visit(sums[i][vectors - 1], c[i] + offset + (vectors - 1) * ptrdiff_t{kLanes}, vectors - 1, last);
        });
    };
    // All loads come before all stores, since rows past the last one repeat it.
    if (piece.adds) each([](Vector& sum, float* at, int /*v*/, auto lanes) { sum = sum + lanes.load(at); });
    if (piece.finishes) {
        each([&](Vector& sum, float* /*at*/, int v, auto /*lanes*/) {
            sum = sum + load_vector(p.epilogue.bias + column + v * ptrdiff_t{kLanes});
            sum = larger(sum, sum * p.epilogue.slope);
        });
    }
    each([](Vector& sum, float* at, int /*v*/, auto lanes) { lanes.store(at, sum); });
}

template <int rows, int vectors, bool by_column>
void multiply_block(const Product& p, const Piece& piece, int first_row) {
    const float* a[rows];
    float* c[rows];
    unrolled<rows>([&](int i) {
        const int row = smaller(first_row + i, p.rows - 1);
        a[i] = piece.a + (p.a_order != nullptr ? p.a_order[row] : row) * p.a_row_step;
        c[i] = p.c.data + (p.c_order != nullptr ? p.c_order[row] : row) * p.c.row_step;
    });
    const ptrdiff_t a_step = p.a_depth_step, b_step = p.b.row_step;
    for (int column = piece.first_column; column < piece.end_column; column += kPanel) {
        if (piece.adds) unrolled<rows>([&](int i) { prefetch(c[i] + column_offset(p.c, column)); });
        Vector sums[rows][vectors];
        unrolled<rows * vectors>([&](int i) { sums[i / vectors][i % vectors] = 0.F; });
        const float* b = piece.b + column_offset(p.b, column);
        for (int run = 0; run < piece.depth.count; ++run) {
            ptrdiff_t k = piece.depth.starts[run] + (by_column ? column : 0);
            int left = piece.depth.length;
            do {
                Vector right[vectors];
                unrolled<vectors>([&](int v) { right[v] = load_vector(b + v * ptrdiff_t{kLanes}); });
                unrolled<rows>([&](int i) {
                    unrolled<vectors>([&](int v) {
                        const Vector factor =
                            by_column ? load_vector(a[i] + k + v * ptrdiff_t{kLanes}) : Vector(a[i][k]);
                        sums[i][v] = multiply_add(factor, right[v], sums[i][v]);
                    });
                });
                k += a_step;
                b += b_step;
            } while (--left > 0);
        }
        const int last_lanes = p.columns - column - (vectors - 1) * kLanes;
        if (last_lanes >= kLanes) {
            save_block(sums, p, piece, column, c, AllLanes{});
        } else {
            save_block(sums, p, piece, column, c, FirstLanes{last_lanes});
        }
    }
}

template <int rows, int vectors, bool by_column>
void multiply_piece(const Product& p, const Piece& piece) {
    const float* ahead = piece.ahead;
    const ptrdiff_t lines = (piece.ahead_end - ahead) / kLineFloats * rows / p.rows + 1;
    for (int row = 0; row < p.rows;) {
        for (ptrdiff_t i = 0; i < lines && ahead < piece.ahead_end; ++i, ahead += kLineFloats)
            prefetch(ahead);
        const int left = p.rows - row;
        const bool few = left <= kFewRows || (left > rows && left <= 2 * kFewRows);
        (few ? multiply_block<kFewRows, vectors, by_column>
             : multiply_block<rows, vectors, by_column>)(p, piece, row);
        row += few ? kFewRows : rows;
    }
}

/// All columns, over one part of the depth that ends before row `end` of b.
template <bool by_column>
void multiply_columns(const Product& p, Piece piece, ptrdiff_t end) {
    const int depth = larger(1, piece.depth.count * piece.depth.length);
    const int strip = larger(1, kPieceFloats / kPanel / depth) * kPanel;
    const int wide_columns = (p.columns + kLanes - 1) / kPanel * kPanel;
    for (int column = 0; column < wide_columns; column += strip) {
        piece.first_column = column;
        piece.end_column = smaller(column + strip, wide_columns);
        if (p.streams_b) {
            const bool more = piece.end_column < p.columns;
            piece.ahead = more ? piece.b + column_offset(p.b, piece.end_column)
                          : end < ptrdiff_t{p.depth.count} * p.depth.length
                              ? p.b.data + end * p.b.row_step
                              : p.b.data + column_offset(p.b, wide_columns);
            piece.ahead_end = piece.ahead + ptrdiff_t{depth} * strip;
        }
        multiply_piece<kWideRows, 2, by_column>(p, piece);
    }
    if (wide_columns >= p.columns) return;
    piece.first_column = wide_columns;
    piece.end_column = p.columns;
    piece.ahead = piece.ahead_end;
    multiply_piece<kNarrowRows, 1, by_column>(p, piece);
}

/// The size of the fewest equal parts of at most `limit`.
int even_part(int total, int limit) {
    const int parts = (total + limit - 1) / limit;
    return parts > 0 ? (total + parts - 1) / parts : 1;
}

void multiply(const Product& p) {
    // Where a's values lie a cache line apart, those lines need room in the cache too.
    const int limit = kPieceFloats / kPanel / (p.a_depth_step == 1 ? 1 : 2);
    const Runs all = p.depth;
    const int length = even_part(all.length, limit);
    const int count = length < all.length ? 1 : even_part(all.count, limit / length);
    int run = 0;
    do {  // A product of no depth still writes its zeros.
        for (int start = 0; start < all.length; start += length) {
            const Runs part{all.starts + run, smaller(count, all.count - run),
                            smaller(length, all.length - start)};
            const ptrdiff_t first = ptrdiff_t{run} * all.length + start;
            const ptrdiff_t end = first + ptrdiff_t{part.count} * part.length;
            const bool last = end == ptrdiff_t{all.count} * all.length;
            const Piece piece{
                part,   p.a + start * p.a_depth_step, p.b.data + first * p.b.row_step,    0,
                0,      p.adds || first > 0,          last && p.epilogue.bias != nullptr, nullptr,
                nullptr};
            (p.by_column ? multiply_columns<true> : multiply_columns<false>)(p, piece, end);
        }
        run += count;
    } while (run < all.count);
}

void pack_rows(const float* source, ptrdiff_t step, int rows, int columns, const Panels<float>& packed) {
    const Panels<float> target = packed;
    for (ptrdiff_t row = 0; row < rows; ++row) {
        const float* in = source + row * step;
        float* out = target.data + row * target.row_step;
        for_each_vector(columns, [&](ptrdiff_t column, auto lanes) {
            store_vector(out + column_offset(target, column), lanes.load(in + column));
        });
    }
}

void pack_columns(const float* source, ptrdiff_t step, int rows, int columns, const Panels<float>& packed) {
    for (int column = 0; column < columns; column += kPanel) {
        const int width = smaller(kPanel, columns - column);
        float* panel = packed.data + column_offset(packed, column);
        for (ptrdiff_t row = 0; width < kPanel && row < rows; ++row)
            memset(panel + row * packed.row_step, 0, kPanel * sizeof(float));
        for (int row = 0; row < rows; row += 4 * kLineFloats) {
            transpose(source + column * step + row, step, width, smaller(4 * kLineFloats, rows - row),
                      panel + row * packed.row_step, packed.row_step);
        }
    }
}

void add_columns(const float* panel, int rows, int columns, float* target, ptrdiff_t step) {
    constexpr int kRows = 4 * kLineFloats;
    for (int row = 0; row < rows; row += kRows) {
        const int count = smaller(kRows, rows - row);
        float turned[kPanel * kRows];
        transpose(panel + ptrdiff_t{row} * kPanel, kPanel, count, columns, turned, kRows);
        for (ptrdiff_t column = 0; column < columns; ++column) {
            float* out = target + column * step + row;
            for_each_vector(count, [&](ptrdiff_t i, auto lanes) {
                lanes.store(out + i, lanes.load(out + i) + lanes.load(turned + column * kRows + i));
            });
        }
    }
}

}  // namespace

ProductKernels product_kernels() {
    return {kLanes, kPanel, kWideRows, multiply, pack_rows, pack_columns, add_columns};
}

}  // namespace stoker::STOKER_LEVEL
