// The product of a chain's dense links. Their depth is short, so a tile of the result starts from the bias
// and is finished in the registers, and rows are cut into tiles of nearly equal size with nothing left over.

#include "backend/cpu/kernels/link.h"

namespace stoker::STOKER_LEVEL {
namespace {

/// The pixels of a tile of 1, 2 and 3 vectors, which fill the registers that the operands leave.
constexpr int most_pixels(int vectors) {
    if (vectors == 1 || kLanes == 16) return 8;
    return (kLanes == 8 ? 12 : 10) / vectors;
}

/// The next product's weights are fetched at an even pace, as a burst would hold up the loads behind it.
struct Ahead {
    const float* next;
    ptrdiff_t step;  ///< For every four values.
};

template <int pixels, int vectors>
struct Tile {
    Vector sums[vectors * pixels];
    const float* weights;
    Ahead ahead;

    STOKER_INLINE Tile(const LinkProduct& p, Ahead fetching) : weights(p.weights), ahead(fetching) {
        unrolled<vectors * pixels>([&](int i) STOKER_INLINE_LAMBDA {
            sums[i] = load_vector(p.bias + ptrdiff_t{i / pixels} * kLanes);
        });
    }

    STOKER_INLINE void add_value(const float* source, ptrdiff_t pixel_step) {
        Vector factors[vectors];
        unrolled<vectors>([&](ptrdiff_t v)
                              STOKER_INLINE_LAMBDA { factors[v] = load_vector(weights + v * kLanes); });
        weights += ptrdiff_t{vectors} * kLanes;
        unrolled<pixels>([&](int i) STOKER_INLINE_LAMBDA {
            const Vector value = source[i * pixel_step];
            unrolled<vectors>([&](int v) STOKER_INLINE_LAMBDA {
                sums[v * pixels + i] = multiply_add(value, factors[v], sums[v * pixels + i]);
            });
        });
    }

    STOKER_INLINE void add_four(const float* source, ptrdiff_t pixel_step) {
        if constexpr (vectors > 1) {
            unrolled<(kLanes + 3) / 4>(
                [&](ptrdiff_t line) STOKER_INLINE_LAMBDA { prefetch(ahead.next + line * kLineFloats); });
            ahead.next += ahead.step;
        }
        unrolled<4>([&](int k) STOKER_INLINE_LAMBDA { add_value(source + k, pixel_step); });
    }

    STOKER_INLINE void add_runs(const float* source, const LinkSource& s) {
        int runs = s.runs;
        do {
            const float *at = source, *const end = source + s.run_length;
            for (; at + 4 <= end; at += 4) add_four(at, s.pixel_step);
            for (; at != end; ++at) add_value(at, s.pixel_step);
            source += s.run_step;
        } while (--runs > 0);
    }

    STOKER_INLINE void add_planes(const float* source, const LinkSource& s) {
        int left = s.run_length;
        for (; left >= kLanes; left -= kLanes, source += s.run_step) {
            if constexpr (vectors > 1) {
                unrolled<(pixels * kLanes + kLineFloats - 1) / kLineFloats>(
                    [&](ptrdiff_t line)
                        STOKER_INLINE_LAMBDA { prefetch(source + s.ahead + line * kLineFloats); });
            }
            for (int k = 0; k < kLanes; k += 4) add_four(source + k, kLanes);
        }
        for (; left > 0; --left) add_value(source++, kLanes);
    }

    STOKER_INLINE void add_addend(const float* addend, ptrdiff_t step, int last_lanes) {
        unrolled<vectors>([&](ptrdiff_t v) STOKER_INLINE_LAMBDA {
            Vector* const own = sums + v * pixels;
            const float* const first = addend + v * kLanes;
            if (v + 1 < vectors || last_lanes == kLanes) {
                unrolled<pixels>(
                    [&](int i) STOKER_INLINE_LAMBDA { own[i] = own[i] + load_vector(first + i * step); });
            } else {
                unrolled<pixels>([&](int i) STOKER_INLINE_LAMBDA {
                    own[i] = own[i] + load_first(first + i * step, last_lanes);
                });
            }
        });
    }
};

/// The pixels from `begin` to `end` of each row.
template <int pixels, int vectors, bool in_planes>
STOKER_NEVER_INLINE void multiply_tiles(const LinkProduct& p, ptrdiff_t begin, ptrdiff_t end, Ahead& ahead) {
    const LinkSource s = p.source;
    const LinkTarget t = p.target;
    for (ptrdiff_t row = 0; row < p.rows; ++row) {
        const float* source = s.data + row * s.row_step + begin * s.pixel_step;
        float* target = t.data + row * t.row_step + begin * t.pixel_step;
        for (ptrdiff_t pixel = begin; pixel < end; pixel += pixels) {
            Tile<pixels, vectors> tile(p, ahead);
            in_planes ? tile.add_planes(source, s) : tile.add_runs(source, s);
            ahead.next = tile.ahead.next;
            rectify<pixels * vectors>(tile.sums, p.slope);
            if (p.addend != nullptr)
                tile.add_addend(p.addend + pixel * p.addend_step, p.addend_step, t.last_lanes);
            unrolled<vectors>([&](ptrdiff_t v) STOKER_INLINE_LAMBDA {
                store_pixels<pixels>(tile.sums + v * pixels, target + v * t.vector_step, t.pixel_step,
                                     v + 1 < vectors ? kLanes : t.last_lanes);
            });
            source += pixels * s.pixel_step;
            target += pixels * t.pixel_step;
        }
    }
}

/// The smallest tiles are too rare to be worth their code, so their pixels go one by one.
template <int vectors, int pixels = most_pixels(vectors)>
void multiply_in_tiles_of(int wanted, const LinkProduct& p, int begin, int end, Ahead& ahead) {
    if constexpr (pixels > 1) {
        constexpr int kSmaller = pixels * vectors > 8 || pixels > 4 ? pixels - 1 : 1;
        if (wanted < pixels) return multiply_in_tiles_of<vectors, kSmaller>(wanted, p, begin, end, ahead);
    }
    p.source.in_planes ? multiply_tiles<pixels, vectors, true>(p, begin, end, ahead)
                       : multiply_tiles<pixels, vectors, false>(p, begin, end, ahead);
}

template <int vectors>
void multiply_vectors(const LinkProduct& p) {
    constexpr int kMost = most_pixels(vectors);
    const int tiles = (p.pixels + kMost - 1) / kMost;
    const int least = p.pixels / tiles, in_larger = p.pixels % tiles * (least + 1);
    Ahead ahead{p.weights + ptrdiff_t{p.source.runs} * p.source.run_length * vectors * kLanes,
                (4 * vectors * kLanes - 1) / (tiles * p.rows) + 1};
    if (in_larger > 0) multiply_in_tiles_of<vectors>(least + 1, p, 0, in_larger, ahead);
    multiply_in_tiles_of<vectors>(least, p, in_larger, p.pixels, ahead);
}

}  // namespace

void multiply_link(const LinkProduct& product) {
    if (product.vectors == 2) return multiply_vectors<2>(product);
    product.vectors == 1 ? multiply_vectors<1>(product) : multiply_vectors<3>(product);
}

}  // namespace stoker::STOKER_LEVEL
