// The sums of dense and depthwise convolutions, and the staging of their operands.

#include "backend/cpu/integer_kernels.h"
#include "backend/cpu/kernels/integer_vector.h"

namespace stoker::STOKER_LEVEL {
namespace {

/// Calls whole(run, i) for the vectors that cover each run, the last overlapping the one before, or one(run,
/// i) for each value of runs that are too short.
template <ptrdiff_t width, typename Whole, typename One>
STOKER_FLATTEN STOKER_INLINE void cover_runs(ptrdiff_t count, ptrdiff_t length, Whole whole, One one) {
    for (ptrdiff_t run = 0; run < count; ++run) {
        if (length < width) {
            for (ptrdiff_t i = 0; i < length; ++i) one(run, i);
            continue;
        }
        for (ptrdiff_t i = 0; i < length - width; i += width) whole(run, i);
        whole(run, length - width);
    }
}

template <bool quads>
void stage(const uint8_t* x, size_t count, size_t length, ptrdiff_t step, std::byte* operands) {
    if (step == static_cast<ptrdiff_t>(length)) {
        length *= count;
        count = 1;
    }
    if constexpr (quads) {
        for (size_t run = 0; run < count; ++run) std::memcpy(operands + run * length, x + run * step, length);
    } else {
        auto* pairs = reinterpret_cast<uint16_t*>(operands);
        cover_runs<2 * ptrdiff_t{kLanes}>(
            count, length,
            [&](ptrdiff_t run, ptrdiff_t i) {
                store_pairs(pairs + run * length + i, widen_to_pairs(x + run * step + i));
            },
            [&](ptrdiff_t run, ptrdiff_t i) { pairs[run * length + i] = x[run * step + i]; });
    }
}

void stack(const uint8_t* upper, const uint8_t* lower, size_t count, size_t length, ptrdiff_t step,
           int32_t* words) {
    if (step == static_cast<ptrdiff_t>(length)) {
        length *= count;
        count = 1;
    }
    cover_runs<kLanes>(
        count, length,
        [&](ptrdiff_t run, ptrdiff_t i) {
            const ptrdiff_t at = run * step + i;
            store_words(words + run * length + i,
                        widen_to_words(upper + at) + times<1 << 16>(widen_to_words(lower + at)));
        },
        [&](ptrdiff_t run, ptrdiff_t i) {
            words[run * length + i] = upper[run * step + i] | lower[run * step + i] << 16;
        });
}

STOKER_INLINE Words no_words() {
    const int32_t zero = 0;
    return repeat_word(&zero);
}

/// The pixels from `first` to `end`, in groups, by one panel or, with four vectors, by two. The second has
/// the filters before the first's. Meanwhile it fetches the panels after.
template <bool quads, int pixels, int vectors>
STOKER_NEVER_INLINE void multiply_groups(const IntegerProduct& p, int first, int end, const int32_t* panel,
                                         int32_t* sums) {
    constexpr ptrdiff_t kPanels = (vectors + 1) / 2, kWidth = vectors / kPanels * kLanes;
    const ptrdiff_t words = p.words, filters = p.filters, runs = p.runs, run_step = p.run_step;
    const int32_t* starts = p.starts;
    const std::byte* operands = p.operands;
    const ptrdiff_t panel_words = runs * words * kWidth;
    const int32_t* ahead = panel + kPanels * panel_words;
    const ptrdiff_t pace = 2 * kPanels * kWidth * pixels / (end - first) + 1;
    for (ptrdiff_t pixel = first; pixel < end; pixel += pixels) {
        Words total[pixels][vectors];
        unrolled<pixels * vectors>([&](int i) { total[i / vectors][i % vectors] = no_words(); });
        const int32_t* weights = panel;
        for (ptrdiff_t run = 0; run < runs; ++run) {
            const std::byte* rows[pixels];
            unrolled<pixels>([&](int i) { rows[i] = operands + run * run_step + starts[pixel + i]; });
            const auto add_word = [&](ptrdiff_t word) STOKER_INLINE_LAMBDA {
                Words w[vectors];
                unrolled<vectors>(
                    [&](ptrdiff_t v) { w[v] = load_words(weights + v / 2 * panel_words + v % 2 * kLanes); });
                weights += kWidth;
                unrolled<pixels>([&](int i) STOKER_INLINE_LAMBDA {
                    const Words x = repeat_word(rows[i] + 4 * word);
                    unrolled<vectors>([&](int v) {
                        total[i][v] =
                            quads ? add_quads(total[i][v], x, w[v]) : add_pairs(total[i][v], x, w[v]);
                    });
                });
            };
            const auto add_two_quads = [&](ptrdiff_t word) STOKER_INLINE_LAMBDA {
                Words w[2 * vectors];
                unrolled<2 * vectors>([&](ptrdiff_t v) { w[v] = load_words(weights + v * kLanes); });
                weights += 2 * kWidth;
                unrolled<pixels>([&](int i) {
                    const Words x = repeat_word(rows[i] + 4 * word),
                                next = repeat_word(rows[i] + 4 * word + 4);
                    unrolled<vectors>(
                        [&](int v) { total[i][v] = add_quads(total[i][v], x, w[v], next, w[vectors + v]); });
                });
            };
            // Kernels with headroom have an even count.
            ptrdiff_t word = quads && kNeedsHeadroom ? 0 : words % 2;
            if (word == 1) add_word(0);
            for (; word < words; word += 2, ahead += pace) {
                prefetch(reinterpret_cast<const float*>(ahead));
                if constexpr (kPanels > 1) prefetch(reinterpret_cast<const float*>(ahead + pace / 2));
                if constexpr (quads && kPanels == 1) {
                    add_two_quads(word);
                } else {
                    add_word(word);
                    add_word(word + 1);
                }
            }
        }
        unrolled<pixels * vectors>([&](ptrdiff_t i) STOKER_INLINE_LAMBDA {
            const ptrdiff_t v = i % vectors;
            store_words(sums + (pixel + i / vectors) * filters + (v < 2 ? v : v - 4) * kLanes,
                        total[i / vectors][v]);
        });
    }
}

template <bool quads, int vectors>
void multiply_panel(const IntegerProduct& p, const int32_t* panel, int32_t* sums) {
    if constexpr (quads && kNeedsHeadroom && vectors == 2) {
        multiply_groups<quads, kProductPixels / 2, vectors>(p, 0, p.pixels, panel,
                                                            sums);  // for want of registers
    } else {
        // The pixels that are left take one or two smaller groups, if that wastes less.
        constexpr int kFewer = 4;
        int tail = p.pixels % kProductPixels;
        if (tail > kFewer) tail = 0;
        if (tail > 0 && tail + kProductPixels <= smaller(2 * kFewer, p.pixels)) tail += kProductPixels;
        if (tail < p.pixels)
            multiply_groups<quads, kProductPixels, vectors>(p, 0, p.pixels - tail, panel, sums);
        if (tail > 0) multiply_groups<quads, kFewer, vectors>(p, p.pixels - tail, p.pixels, panel, sums);
    }
}

/// The last panel may hang over into the next pixel's first filters, so those come later.
template <bool quads>
void multiply(const IntegerProduct& p) {
    const int32_t* panel = p.weights;
    for (int first = (p.filters - 1) / (2 * kLanes) * (2 * kLanes); first >= 0; first -= 2 * kLanes) {
        const bool is_wide = p.filters - first > kLanes;
        if constexpr (kLanes == 16) {  // it has the registers
            if (is_wide && first > 0) {
                multiply_panel<quads, 4>(p, panel, p.sums + first);
                panel += static_cast<ptrdiff_t>(p.runs) * p.words * 4 * kLanes;
                first -= 2 * kLanes;
                continue;
            }
        }
        (is_wide ? multiply_panel<quads, 2> : multiply_panel<quads, 1>)(p, panel, p.sums + first);
        panel += static_cast<ptrdiff_t>(p.runs) * p.words * (is_wide ? 2 : 1) * kLanes;
    }
}

/// Calls window(total, index of the first word, weights) for each group of pixels and each vector of
/// channels. As in a product, the last vector comes first.
template <typename Window>
STOKER_FLATTEN STOKER_INLINE void slide(const IntegerStencil& s, Window window) {
    const ptrdiff_t channels = s.channels, pixels = s.pixels, stride = s.stride;
    const ptrdiff_t cells = ptrdiff_t{s.size / 2 + 1} * s.size;
    const int32_t* weights = s.weights;
    int32_t* sums = s.sums;
    for (ptrdiff_t pixel = 0; pixel < pixels; pixel += kStencilPixels) {
        for (ptrdiff_t first = (channels - 1) / kLanes * kLanes; first >= 0; first -= kLanes) {
            Words total[kStencilPixels];
            unrolled<kStencilPixels>([&](int i) { total[i] = no_words(); });
            STOKER_FLATTEN_CALLS window(total, pixel * stride * channels + first, weights + first * cells);
            unrolled<kStencilPixels>(
                [&](int i) { store_words(sums + (pixel + i) * channels + first, total[i]); });
        }
    }
}

/// Each word is loaded once for all the windows that meet it.
template <int size, int stride>
STOKER_FLATTEN STOKER_NEVER_INLINE void stencil_of(const IntegerStencil& s) {
    constexpr int kRows = size / 2 + 1;
    const ptrdiff_t channels = s.channels;
    const int32_t* rows[kRows];
    unrolled<kRows>([&](int row) { rows[row] = s.rows[row]; });
    slide(s, [&](Words* total, ptrdiff_t start, const int32_t* weights) STOKER_INLINE_LAMBDA {
        unrolled<kRows>([&](ptrdiff_t row) STOKER_INLINE_LAMBDA {
            Words w[size];
            unrolled<size>(
                [&](ptrdiff_t cell) { w[cell] = load_words(weights + (row * size + cell) * kLanes); });
            const int32_t* words = rows[row] + start;
            unrolled<(kStencilPixels - 1) * stride + size>([&](int column) STOKER_INLINE_LAMBDA {
                const Words x = load_words(words + column * channels);
                unrolled<kStencilPixels>([&](int i) STOKER_INLINE_LAMBDA {
                    const int cell = column - i * stride;
                    if (cell >= 0 && cell < size) total[i] = add_pairs(total[i], x, w[cell]);
                });
            });
        });
    });
}

void stencil(const IntegerStencil& s) {
    if (s.size == 3 && s.stride <= 2) return s.stride == 1 ? stencil_of<3, 1>(s) : stencil_of<3, 2>(s);
    if (s.size == 5 && s.stride <= 2) return s.stride == 1 ? stencil_of<5, 1>(s) : stencil_of<5, 2>(s);
    slide(s, [&](Words* total, ptrdiff_t start, const int32_t* weights) STOKER_INLINE_LAMBDA {
        for (int row = 0; row <= s.size / 2; ++row) {
            for (ptrdiff_t cell = 0; cell < s.size; ++cell, weights += kLanes) {
                unrolled<kStencilPixels>([&](ptrdiff_t i) {
                    const Words x = load_words(s.rows[row] + start + (i * s.stride + cell) * s.channels);
                    total[i] = add_pairs(total[i], x, load_words(weights));
                });
            }
        }
    });
}

}  // namespace

void add_integer_products(IntegerKernels& all) {
    all.lanes = kLanes;
    all.pairs = {2, stage<false>, multiply<false>};
    all.quads = {4, stage<true>, multiply<true>};
    all.needs_headroom = kNeedsHeadroom;
    all.has_vnni = STOKER_VNNI != 0;
    all.stack = stack;
    all.stencil = stencil;
}

}  // namespace stoker::STOKER_LEVEL
