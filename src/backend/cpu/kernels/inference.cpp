#include "backend/cpu/kernels/epilogue.h"

namespace stoker::STOKER_LEVEL {
namespace {

constexpr int kPanel = 2 * kLanes;
/// With a panel's two vectors, their sums fill the registers that the operands leave.
constexpr int kBlockPixels = kLanes == 16 ? 8 : kLanes == 8 ? 6 : 4;
/// So much of a panel, 16 KB, stays in the first-level cache while the pixels stream past.
constexpr int kDepthStep = 4096 / kPanel;

using Quad = float __attribute__((vector_size(4 * sizeof(float))));

template <typename V>
STOKER_INLINE V load(const float* source) {
    V value;
    memcpy(&value, source, sizeof value);
    return value;
}

template <typename V>
STOKER_INLINE void save(float* target, V value) {
    memcpy(target, &value, sizeof value);
}

/// For runs too short to be worth a call. The last vector overlaps the one before it.
STOKER_INLINE void copy_floats(const float* source, int count, float* target) {
    if (count >= kLanes) {
        for (int i = 0; i < count - kLanes; i += kLanes) save(target + i, load<Vector>(source + i));
        save(target + count - kLanes, load<Vector>(source + count - kLanes));
    } else if (count >= 4) {
        for (int i = 0; i < count - 4; i += 4) save(target + i, load<Quad>(source + i));
        save(target + count - 4, load<Quad>(source + count - 4));
    } else {
        target[0] = source[0];
        target[count / 2] = source[count / 2];
        target[count - 1] = source[count - 1];
    }
}

void gather(const Tensor& x, const ConvolutionShape& s, size_t first, const Tensor& patches) {
    const int size = s.size, channels = s.channels, dilation = s.dilation;
    const int reach = (size - 1) * dilation + 1;
    const int height = (s.height + 2 * s.padding - reach) / s.stride_y + 1;
    const int width = (s.width + 2 * s.padding - reach) / s.stride_x + 1;
    const bool rows_are_runs = x.dense() && dilation == 1;
    size_t image = first / width / height;
    int row = static_cast<int>(first / width % height), column = static_cast<int>(first % width);
    for (size_t p = 0; p < patches.pixels(); ++p) {
        const int top = row * s.stride_y - s.padding, left = column * s.stride_x - s.padding;
        const bool one_run = rows_are_runs && left >= 0 && left + size <= x.width;
        const int cells = one_run ? size : 1, run = cells * channels;
        auto* out = patches.pixel<float>(p);
        for (int y = top; y < top + reach; y += dilation) {
            for (int at = left; at < left + reach; at += cells * dilation, out += run) {
                if (y >= 0 && y < x.height && at >= 0 && at < x.width) {
                    copy_floats(x.pixel<float>((image * x.height + y) * x.width + at), run, out);
                } else {
                    memset(out, 0, run * sizeof(float));
                }
            }
        }
        if (++column < width) continue;
        column = 0;
        if (++row < height) continue;
        row = 0;
        ++image;
    }
}

/// Some of the channels of x times one panel, for `filters` filters in `vectors` vectors.
struct PanelStep {
    const float* panel;
    const float* bias;  ///< Null unless this is the first step; later ones add to y.
    int first_channel, depth, first_filter, filters;
    float slope;  ///< 1 unless this is the last.
};

template <int vectors, bool whole>
void multiply_panel(const Tensor& x, const PanelStep step, const Tensor& y) {
    const size_t pixels = y.pixels();
    // The next step's part of the kernel follows this one's, and usually comes from main memory.
    const float* ahead = step.panel + static_cast<size_t>(step.depth) * kPanel;
    const float* const ahead_end = ahead + static_cast<size_t>(step.depth) * kPanel;
    const int lines_per_block =
        static_cast<int>(static_cast<size_t>(step.depth) * kPanel / 16 * kBlockPixels / pixels + 1);
    [[maybe_unused]] float spare[kBlockPixels][kPanel] = {};  // stands in for y where the vectors overhang it

    for (size_t first = 0; first < pixels; first += kBlockPixels) {
        for (int line = 0; line < lines_per_block && ahead < ahead_end; ++line, ahead += 16) prefetch(ahead);
        // Past the end, the last pixel is computed again.
        const auto pixel = [&](int i) { return smaller(first + i, pixels - 1); };
        const auto result = [&](int i) { return y.pixel<float>(pixel(i)) + step.first_filter; };
        const float* in[kBlockPixels];
        Vector sums[kBlockPixels][vectors];
        unrolled<kBlockPixels>([&](int i) {
            in[i] = x.pixel<float>(pixel(i)) + step.first_channel;
            if (!whole && step.bias == nullptr) copy_floats(result(i), step.filters, spare[i]);
        });
        unrolled<kBlockPixels>([&](int i) {
            const float* start = step.bias != nullptr ? step.bias : whole ? result(i) : spare[i];
            unrolled<vectors>([&](int v) { sums[i][v] = load_vector(start + ptrdiff_t{v} * kLanes); });
        });
        const float* weights = step.panel;
#pragma GCC unroll 2
        for (ptrdiff_t k = 0; k < step.depth; ++k, weights += kPanel) {
            Vector right[vectors];
            unrolled<vectors>([&](int v) { right[v] = load_vector(weights + ptrdiff_t{v} * kLanes); });
            unrolled<kBlockPixels>([&](int i) {
                const float left = in[i][k];
                unrolled<vectors>([&](int v) { sums[i][v] += left * right[v]; });
            });
        }
        unrolled<kBlockPixels>([&](int i) {
            float* out = whole ? result(i) : spare[i];
            unrolled<vectors>(
                [&](int v) { store_vector(out + ptrdiff_t{v} * kLanes, rectified(sums[i][v], step.slope)); });
        });
        if (whole) continue;
        for (int i = 0; i < kBlockPixels; ++i) copy_floats(spare[i], step.filters, result(i));
    }
}

void product(const Tensor& x, const float* kernel, const Epilogue& epilogue, const Tensor& y) {
    const int steps = (x.channels + kDepthStep - 1) / kDepthStep;
    const int depth = (x.channels + steps - 1) / steps;
    for (int filter = 0; filter < y.channels; filter += kPanel) {
        const int filters = smaller(kPanel, y.channels - filter);
        const auto multiply = filters == kPanel   ? multiply_panel<2, true>
                              : filters > kLanes  ? multiply_panel<2, false>
                              : filters == kLanes ? multiply_panel<1, true>
                                                  : multiply_panel<1, false>;
        for (int channel = 0; channel < x.channels; channel += depth) {
            const bool last = channel + depth >= x.channels;
            multiply(
                x,
                {kernel + static_cast<size_t>(filter) * x.channels + static_cast<size_t>(channel) * kPanel,
                 channel == 0 ? epilogue.bias + filter : nullptr, channel,
                 last ? x.channels - channel : depth, filter, filters, last ? epilogue.slope : 1},
                y);
        }
    }
    activate_pixels(epilogue.rest, y);
}

/// The cells of a depthwise window that lie inside the image, for the first of some adjacent pixels.
struct DepthwiseWindow {
    const float* in;
    const float* kernel;
    int rows, columns;
    ptrdiff_t in_row, in_column, in_pixel, kernel_row, kernel_column;  ///< Steps, in floats.
};

/// Computes whole vectors of channels from `channel` on, and returns the first channel that is left.
template <typename V, int pixels>
STOKER_INLINE int depthwise_channels(const DepthwiseWindow& w, const Epilogue& epilogue, int channel,
                                     const Tensor& y) {
    constexpr int kWidth = sizeof(V) / sizeof(float);  // NOLINT(bugprone-sizeof-expression)
    for (; channel + kWidth <= y.channels; channel += kWidth) {
        V sums[pixels];
        unrolled<pixels>([&](int p) { sums[p] = load<V>(epilogue.bias + channel); });
        for (int i = 0; i < w.rows; ++i) {
            const float* in = w.in + i * w.in_row + channel;
            const float* kernel = w.kernel + i * w.kernel_row + channel;
            for (int j = 0; j < w.columns; ++j, in += w.in_column, kernel += w.kernel_column) {
                const V weight = load<V>(kernel);
                unrolled<pixels>([&](int p) { sums[p] += weight * load<V>(in + p * w.in_pixel); });
            }
        }
        unrolled<pixels>(
            [&](int p) { save(y.pixel<float>(p) + channel, rectified(sums[p], epilogue.slope)); });
    }
    return channel;
}

template <int pixels>
void depthwise_pixels(const DepthwiseWindow window, const Epilogue epilogue, const Tensor y) {
    int channel = depthwise_channels<Vector, pixels>(window, epilogue, 0, y);
    channel = depthwise_channels<Quad, pixels>(window, epilogue, channel, y);
    depthwise_channels<float, pixels>(window, epilogue, channel, y);
}

/// It needs a padding below the kernel's size, and no dilation.
void depthwise(const Tensor& x, const ConvolutionShape& s, const float* kernel, const Epilogue& epilogue,
               size_t row, const Tensor& y) {
    const int top = static_cast<int>(row % y.height) * s.stride_y - s.padding;
    const int first_row = larger(0, -top), end_row = smaller(s.size, x.height - top);
    const size_t first_line = row / y.height * x.height + top + first_row;
    const Tensor line{y.pixel<float>(row * y.width), y.type, 1, 1, y.width, y.channels, y.stride};
    const int end_inside = smaller(y.width, (x.width + s.padding - s.size + s.stride_x) / s.stride_x);
    for (int column = 0; column < y.width;) {
        const int left = column * s.stride_x - s.padding;
        const int first_column = larger(0, -left), end_column = smaller(s.size, x.width - left);
        const DepthwiseWindow window{
            x.pixel<float>(first_line * x.width + left + first_column),
            kernel + static_cast<ptrdiff_t>(first_row * s.size + first_column) * s.channels,
            end_row - first_row,
            end_column - first_column,
            ptrdiff_t{x.width} * x.stride,
            x.stride,
            ptrdiff_t{s.stride_x} * x.stride,
            ptrdiff_t{s.size} * s.channels,
            s.channels};
        Tensor out = line;
        out.data = line.pixel<float>(column);
        // Several pixels at once hide the latency of the sums, and share the loads of the kernel.
        const int inside = left < 0 ? 0 : end_inside - column;
        const int pixels = inside >= 8 ? 8 : inside >= 4 ? 4 : inside >= 2 ? 2 : 1;
        (pixels == 8   ? depthwise_pixels<8>
         : pixels == 4 ? depthwise_pixels<4>
         : pixels == 2 ? depthwise_pixels<2>
                       : depthwise_pixels<1>)(window, epilogue, out);
        column += pixels;
    }
    activate_pixels(epilogue.rest, line);
}

}  // namespace

void activate_pixels(Activation kind, const Tensor& y) {
    if (kind == Activation::linear) return;
    const size_t runs = y.dense() ? 1 : y.pixels(), length = y.dense() ? y.count() : y.channels;
    with_activation(kind, [&]<Activation constant>(ActivationConstant<constant>) {
        for (size_t run = 0; run < runs; ++run) {
            auto* values = y.pixel<float>(run);
#pragma omp simd
            for (size_t i = 0; i < length; ++i) values[i] = activate<constant>(values[i]);
        }
    });
}

InferenceKernels inference_kernels() {
    return {kPanel, kBlockPixels, gather, product, depthwise};
}

}  // namespace stoker::STOKER_LEVEL
