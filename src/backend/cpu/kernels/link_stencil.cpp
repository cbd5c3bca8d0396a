// The depthwise links of a chain, on planes.

#include "backend/cpu/kernels/link.h"
#include "backend/cpu/kernels/storage.h"

namespace stoker::STOKER_LEVEL {
namespace {

/// Each pixel is loaded once for all the windows that meet it.
template <int windows, int size, int stride>
STOKER_INLINE void add_tap_row(const float* source, const float* weights, Vector* sums) {
    Vector taps[size];
    unrolled<size>([&](ptrdiff_t t) STOKER_INLINE_LAMBDA { taps[t] = load_vector(weights + t * kLanes); });
    unrolled<(windows - 1) * stride + size>([&](ptrdiff_t i) STOKER_INLINE_LAMBDA {
        const Vector pixel = in_register(load_vector(source + i * kLanes));
        unrolled<size>([&](int t) STOKER_INLINE_LAMBDA {
            const ptrdiff_t window = (i - t) / stride;
            if (i >= t && (i - t) % stride == 0 && window < windows)
                sums[window] = multiply_add(pixel, taps[t], sums[window]);
        });
    });
}

/// The last tile of a row steps back over the one before, and so writes some pixels twice.
template <int windows, int size, int stride>
STOKER_NEVER_INLINE void correlate_tiles(const LinkStencil s) {
    constexpr ptrdiff_t kTapRow = ptrdiff_t{size} * kLanes;
    for (int row = 0; row < s.rows; ++row) {
        const int top = s.top + row * stride, first = larger(top, 0);
        const ptrdiff_t *const starts = s.row_starts + first, *const end = s.row_starts +
                                                                           smaller(top + size, s.height);
        const float* const first_weights = s.weights + kLanes + (first - top) * kTapRow;
        for (int tile = 0; tile < s.pixels; tile += windows) {
            const ptrdiff_t pixel = smaller(tile, s.pixels - windows);
            Vector sums[windows];
            unrolled<windows>([&](int w) STOKER_INLINE_LAMBDA { sums[w] = load_vector(s.weights); });
            const float *const source = s.source + pixel * stride * kLanes, *weights = first_weights;
            for (const ptrdiff_t* start = starts; start < end; ++start, weights += kTapRow)
                add_tap_row<windows, size, stride>(source + *start, weights, sums);
            rectify<windows>(sums, s.slope);
            store_pixels<windows>(sums, s.target.data + row * s.target.row_step + pixel * s.target.pixel_step,
                                  s.target.pixel_step, s.target.last_lanes);
        }
    }
}

/// In the tiles that waste least. Maps are mostly multiples of 10, 8 or 7 wide, or a pixel short of that.
template <int size, int stride>
void correlate_rows(const LinkStencil& s) {
    const auto cost = [&](int windows)
                          STOKER_INLINE_LAMBDA { return (s.pixels + windows - 1) / windows * (windows + 1); };
    if (s.pixels >= 10 && cost(10) <= smaller(cost(8), cost(7))) return correlate_tiles<10, size, stride>(s);
    if (s.pixels >= 8 && cost(8) <= cost(7)) return correlate_tiles<8, size, stride>(s);
    if (s.pixels >= 7) return correlate_tiles<7, size, stride>(s);
    s.pixels >= 4 ? correlate_tiles<4, size, stride>(s) : correlate_tiles<1, size, stride>(s);
}

void correlate(const LinkStencil& s) {
    if (s.size == 3) return s.stride == 1 ? correlate_rows<3, 1>(s) : correlate_rows<3, 2>(s);
    s.stride == 1 ? correlate_rows<5, 1>(s) : correlate_rows<5, 2>(s);
}

void split(const Tensor& x, const LinkTarget& planes) {
    const ptrdiff_t width = x.width, stride = x.stride;
    with_storage(x.type, [&](auto stored) {
        for (ptrdiff_t row = 0; row < x.height; ++row) {
            for_each_vector(x.channels, [&](ptrdiff_t channel, auto lanes) STOKER_INLINE_LAMBDA {
                const auto* source = x.pixel<decltype(stored)>(row * width) + channel;
                float* target = planes.data + row * planes.row_step + channel / kLanes * planes.vector_step;
                for (ptrdiff_t i = 0; i < width; ++i)
                    store_vector(target + i * kLanes, lanes.load(source + i * stride));
            });
        }
    });
}

void clear(float* first, size_t count, int vectors, ptrdiff_t step) {
    for (ptrdiff_t v = 0; v < vectors; ++v) {
        float* at = first + v * kLanes;
        for (size_t i = 0; i < count; ++i, at += step) store_vector(at, 0.F);
    }
}

}  // namespace

const LinkKernels& link_kernels() {
    static constexpr LinkKernels kKernels{multiply_link,        correlate,        split, clear,
                                          transform_link_tiles, finish_link_tiles};
    return kKernels;
}

}  // namespace stoker::STOKER_LEVEL
