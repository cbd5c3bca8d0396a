// The one matrix product behind all our convolutions. A block of the result stays in the registers while a
// piece of b, which stays in the first-level cache, is multiplied into it.

#include "backend/cpu/kernels/fetcher.h"
#include "backend/cpu/kernels/panel.h"

namespace stoker::STOKER_LEVEL {
namespace {

/// The width of a block. With 32 registers it spans two panels, which takes fewer loads for a product.
constexpr int kMostVectors = kLanes == 16 ? 4 : 2;

/// The rows of a block fill the registers that the operands leave. More than eight would run out of
/// registers for their addresses, and eight sums already hide the latency of the multipliers.
constexpr int rows_for(int vectors) {
    const int rows = (kLanes == 16 ? 24 : kLanes == 8 ? 12 : 8) / vectors;
    return rows < 8 ? rows : 8;
}
constexpr int kFewRows = 4;
/// Of a piece.
constexpr int kMostDepth = kLanes == 16 ? 256 : 4096 / kPanel, kPieceFloats = 4096;

/// Of one of a block's vectors from its first.
STOKER_INLINE ptrdiff_t vector_offset(ptrdiff_t vector, ptrdiff_t panel_step) {
    return vector / 2 * panel_step + vector % 2 * kLanes;
}

/// Fetches the memory that the next piece will read, a few lines for each block of this one.
struct Lookahead {
    const float *next, *end;  ///< In one of some stretches of `floats`, which start `step` apart.
    ptrdiff_t floats, step;
    int stretches, lines;

    STOKER_INLINE void fetch() {
        for (int i = 0; i < lines && stretches > 0; ++i) {
            prefetch(next);
            next += kLineFloats;
            if (next < end) continue;
            --stretches;
            end += step;
            next = end - floats;
        }
    }
};

/// Part of a product's depth and columns.
struct Piece {
    Runs depth;
    const float* a;  ///< Moved on to the piece's place in its runs.
    const float* b;  ///< Moved on to its first row.
    int first_column, end_column;
    bool adds, finishes;
    Lookahead ahead;
};

/// Where the rows of a block lie, in floats. Those past the last row of the product repeat it.
template <int rows>
struct RowOffsets {
    ptrdiff_t of[rows];

    STOKER_INLINE RowOffsets(const int32_t* order, ptrdiff_t step, int first, int count) {
        if (first + rows > count) {
            unrolled<rows>([&](int i) {
                const int row = smaller(first + i, count - 1);
                of[i] = (order != nullptr ? order[row] : row) * step;
            });
        } else if (order != nullptr) {
            unrolled<rows>([&](int i) { of[i] = order[first + i] * step; });
        } else {
            unrolled<rows>([&](int i) { of[i] = first * step + i * step; });
        }
    }
    STOKER_INLINE ptrdiff_t operator[](int row) const { return of[row]; }
};

/// The same for a whole block of evenly spaced rows, from its first.
struct EvenRows {
    ptrdiff_t step;

    STOKER_INLINE ptrdiff_t operator[](int row) const { return row * step; }
};

/// Some rows of one or two panels of the result.
template <int rows, int vectors>
struct Block {
    Vector sums[rows][vectors];

    STOKER_INLINE Block() {
        unrolled<rows * vectors>([&](int i) { sums[i / vectors][i % vectors] = 0.F; });
    }

    template <typename Rows>
    STOKER_INLINE void add_step(const float* a, const Rows& a_rows, const float* b, ptrdiff_t panel_step) {
        Vector right[vectors];
        unrolled<vectors>([&](int v) { right[v] = load_vector(b + vector_offset(v, panel_step)); });
        unrolled<rows>([&](int i) STOKER_INLINE_LAMBDA {
            const Vector left = a[a_rows[i]];
            unrolled<vectors>([&](int v) { sums[i][v] = multiply_add(left, right[v], sums[i][v]); });
        });
    }

    STOKER_INLINE void add_runs(const Product& p, const Runs& depth, const float* a,
                                const RowOffsets<rows>& a_rows, const float* b) {
        const ptrdiff_t a_step = p.a_depth_step, b_step = p.b.row_step, panel_step = p.b.panel_step;
        const ptrdiff_t *start = depth.starts, *const end = start + depth.count;
        for (; start != end; ++start, b += p.b_run_gap) {
            const float* at = a + *start;
            int left = depth.length;
            do {
                add_step(at, a_rows, b, panel_step);
                at += a_step;
                b += b_step;
            } while (--left > 0);
        }
    }

    /// `last` is for the last vector of each row.
    template <typename Rows, typename Lanes>
    STOKER_INLINE void save(const Product& p, const Piece& piece, int column, float* c, const Rows& c_rows,
                            Lanes last) {
        const ptrdiff_t panel_step = p.c.panel_step;
        const auto each = [&](auto visit) STOKER_INLINE_LAMBDA {
            unrolled<rows>([&](int i) STOKER_INLINE_LAMBDA {
                const auto one = [&](ptrdiff_t v, auto lanes) STOKER_INLINE_LAMBDA {
                    visit(sums[i][v], c + c_rows[i] + vector_offset(v, panel_step), v * kLanes, lanes);
                };
                if constexpr (vectors > 1)
                    unrolled<vectors - 1>([&](int v) STOKER_INLINE_LAMBDA { one(v, AllLanes{}); });
                one(vectors - 1, last);
            });
        };
        // All loads come before all stores, since rows may repeat.
        if (piece.adds)
            each([](Vector& sum, float* at, ptrdiff_t /*lane*/, auto lanes) { sum = sum + lanes.load(at); });
        if (piece.finishes) {
            each([&](Vector& sum, float* /*at*/, ptrdiff_t lane, auto /*lanes*/) {
                sum = sum + load_vector(p.epilogue.bias + column + lane);
                sum = larger(sum, sum * p.epilogue.slope);
            });
        }
        each([](Vector& sum, float* at, ptrdiff_t /*lane*/, auto lanes) { lanes.store(at, sum); });
    }
};

/// The rows from `first_row` to `end_row`, in blocks.
template <int rows, int vectors>
STOKER_NEVER_INLINE void multiply_rows(const Product& p, Piece& piece, int first_row, int end_row) {
    constexpr int kPanels = (vectors + 1) / 2;
    const float* const first_b = piece.b + column_offset(p.b, piece.first_column);
    float* const first_c = p.c.data + column_offset(p.c, piece.first_column);
    const Fetcher fetcher(p.readahead, rows * vectors * kLanes * piece.depth.count * piece.depth.length);
    for (int row = first_row; row < end_row; row += rows) {
        piece.ahead.fetch();
        const RowOffsets<rows> a_rows(p.a_order, p.a_row_step, row, p.rows);
        const RowOffsets<rows> c_rows(p.c_order, p.c.row_step, row, p.rows);
        const float* b = first_b;
        float* c = first_c;
        for (int column = piece.first_column; column < piece.end_column; column += kPanels * kPanel) {
            if (piece.adds) unrolled<rows>([&](int i) { prefetch(c + c_rows[i]); });
            fetcher.fetch();
            Block<rows, vectors> block;
            block.add_runs(p, piece.depth, piece.a, a_rows, b);
            const int last_lanes = p.columns - column - (vectors - 1) * kLanes;
            if (last_lanes >= kLanes) {
                block.save(p, piece, column, c, c_rows, AllLanes{});
            } else {
                block.save(p, piece, column, c, c_rows, FirstLanes{last_lanes});
            }
            b += kPanels * p.b.panel_step;
            c += kPanels * p.c.panel_step;
        }
    }
}

/// The same from row 0, for whole blocks and whole vectors of plain matrices: a is row-major or, if `turned`,
/// column-major. With a short depth, finding the rows of the general case costs as much as multiplying them.
template <int rows, int vectors, bool turned>
STOKER_NEVER_INLINE void multiply_plain_rows(const Product& p, Piece& piece, int end_row) {
    const EvenRows a_rows{turned ? 1 : p.a_row_step}, c_rows{p.c.row_step};
    const ptrdiff_t a_step = turned ? p.a_depth_step : 1, b_step = p.b.row_step, depth = piece.depth.length;
    const ptrdiff_t panel_step = p.b.panel_step;
    constexpr int kPanels = (vectors + 1) / 2;
    const float* const first_b = piece.b + column_offset(p.b, piece.first_column);
    float* const first_c = p.c.data + column_offset(p.c, piece.first_column);
    const Fetcher fetcher(p.readahead, rows * kLanes * vectors * piece.depth.length);
    for (int row = 0; row < end_row; row += rows) {
        piece.ahead.fetch();
        const float *const first_a = piece.a + piece.depth.starts[0] + a_rows[row], *panel = first_b;
        float* c = first_c + c_rows[row];
        for (int column = piece.first_column; column < piece.end_column; column += kPanels * kPanel) {
            if (piece.adds) unrolled<rows>([&](int i) { prefetch(c + c_rows[i]); });
            fetcher.fetch();
            Block<rows, vectors> block;
            const float *a = first_a, *b = panel;
            ptrdiff_t left = depth;
            for (; left >= 4; left -= 4) {
                unrolled<4>([&](int /*step*/) STOKER_INLINE_LAMBDA {
                    block.add_step(a, a_rows, b, panel_step);
                    a += a_step;
                    b += b_step;
                });
            }
            for (; left > 0; --left, a += a_step, b += b_step) block.add_step(a, a_rows, b, panel_step);
            block.save(p, piece, column, c, c_rows, AllLanes{});
            panel += kPanels * panel_step;
            c += kPanels * p.c.panel_step;
        }
    }
}

/// Returns how many of the first `count` rows it could do in the plain way.
template <int rows, int vectors>
int try_plain_rows(const Product& p, Piece& piece, int count) {
    const bool plain = p.a_order == nullptr && p.c_order == nullptr && piece.depth.count == 1 &&
                       (p.a_row_step == 1 || p.a_depth_step == 1) &&
                       smaller(piece.end_column, p.columns) % kLanes == 0;
    if (!plain || count < rows) return 0;
    const int end_row = count / rows * rows;
    p.a_depth_step == 1 ? multiply_plain_rows<rows, vectors, false>(p, piece, end_row)
                        : multiply_plain_rows<rows, vectors, true>(p, piece, end_row);
    return end_row;
}

/// Blocks of few rows at the end waste less than a whole one would.
template <int vectors, int rows = rows_for(vectors)>
void multiply_piece(const Product& p, Piece& piece) {
    int whole = p.rows / rows * rows;
    const int rest = p.rows - whole;
    if (rest > kFewRows) whole = p.rows;
    if (rest > 0 && rest + rows <= 2 * kFewRows && whole > 0) whole -= rows;
    const int done = try_plain_rows<rows, vectors>(p, piece, whole);
    if (done < whole) multiply_rows<rows, vectors>(p, piece, done, whole);
    if (whole < p.rows) multiply_rows<kFewRows, vectors>(p, piece, whole, p.rows);
}

/// Sets a piece to fetch so many columns of b, from `next` on, while it is multiplied.
void look_ahead(const Product& p, Piece& piece, const float* next, int columns, int block_rows) {
    // Runs that lie apart are so many stretches of memory, and so are the panels of a part of the depth.
    const int depth = piece.depth.count * piece.depth.length;
    const bool by_runs = p.b_run_gap != 0 && piece.depth.count > 1;
    const int stretches = by_runs ? piece.depth.count : (columns + kPanel - 1) / kPanel;
    const int floats = by_runs ? piece.depth.length * columns : depth * kPanel;
    piece.ahead = {next,      next + floats,
                   floats,    by_runs ? piece.depth.length * p.b.row_step + p.b_run_gap : p.b.panel_step,
                   stretches, stretches * floats / kLineFloats * block_rows / p.rows + 1};
}

template <int most = kMostVectors>
void multiply_in_blocks_of(int vectors, const Product& p, Piece& piece) {
    if constexpr (most > 1) {
        if (vectors < most) return multiply_in_blocks_of<most - 1>(vectors, p, piece);
    }
    multiply_piece<most>(p, piece);
}

/// All columns, over one part of the depth. The next part's b is at `following`.
void multiply_columns(const Product& p, Piece piece, const float* following) {
    const int depth = larger(1, piece.depth.count * piece.depth.length);
    const int most_blocks = larger(1, kPieceFloats / (kMostVectors * kLanes) / depth);
    while (piece.end_column < p.columns) {
        // A block of one vector is slow, so the last five are cut into two and three.
        const int left = (p.columns - piece.end_column + kLanes - 1) / kLanes;
        const bool ends_in_five = kMostVectors == 4 && left > 1 && left % 4 == 1;
        const int widest = left / kMostVectors - (ends_in_five ? 1 : 0);
        const int vectors = widest > 0 ? kMostVectors : ends_in_five ? 2 : left;
        const int columns = larger(1, smaller(widest, most_blocks)) * vectors * kLanes;
        piece.first_column = piece.end_column;
        piece.end_column += columns;
        if (p.streams_b) {
            const bool ends = piece.end_column >= p.columns;
            look_ahead(p, piece, ends ? following : piece.b + column_offset(p.b, piece.end_column), columns,
                       rows_for(vectors));
        }
        multiply_in_blocks_of(vectors, p, piece);
    }
}

/// The size of the fewest equal parts of at most `limit`.
int even_part(int total, int limit) {
    if (total <= limit) return larger(total, 1);
    const int parts = (total + limit - 1) / limit;
    return (total + parts - 1) / parts;
}

void multiply(const Product& p) {
    // Where a's values lie a cache line apart, those lines need room in the cache too.
    const int limit = kMostDepth / (p.a_depth_step == 1 ? 1 : 2);
    const Runs all = p.depth;
    const int length = even_part(all.length, limit);
    const int count = length < all.length ? 1 : even_part(all.count, limit / length);
    const auto b_at = [&](ptrdiff_t run, int start) {
        return p.b.data + (run * all.length + start) * p.b.row_step + run * p.b_run_gap;
    };
    int run = 0;
    do {  // A product of no depth still writes its zeros.
        for (int start = 0; start < all.length; start += length) {
            const bool ends_runs = start + length >= all.length, last = ends_runs && run + count >= all.count;
            const Piece piece{.depth = {all.starts + run, smaller(count, all.count - run),
                                        smaller(length, all.length - start)},
                              .a = p.a + start * p.a_depth_step,
                              .b = b_at(run, start),
                              .adds = p.adds || run > 0 || start > 0,
                              .finishes = last && p.epilogue.bias != nullptr};
            const float* following = !ends_runs                  ? b_at(run, start + length)
                                     : !last || p.b_run_gap != 0 ? b_at(run + piece.depth.count, 0)
                                                                 : p.b.data + column_offset(p.b, p.columns);
            multiply_columns(p, piece, following);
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
    return {kLanes, kPanel, kLanes == 16 ? 12 : rows_for(2), multiply, pack_rows, pack_columns, add_columns};
}

}  // namespace stoker::STOKER_LEVEL
