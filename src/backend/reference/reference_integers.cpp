#include "backend/reference/reference_integers.h"

#include <algorithm>
#include <cmath>
#include <cstring>

namespace stoker {
namespace {

float activated(Activation kind, float x) {
    with_activation(kind, [&](auto constant) { x = activate<decltype(constant)::value>(x); });
    return x;
}

/// `value` is in the steps of y's bytes, if it has bytes.
void put(const Tensor& y, size_t pixel, int channel, float value, int zero_point) {
    if (y.type == DataType::f32) {
        y.pixel<float>(pixel)[channel] = value;
        return;
    }
    y.pixel<uint8_t>(pixel)[channel] =
        static_cast<uint8_t>(std::clamp(std::nearbyint(value) + static_cast<float>(zero_point), 0.F, 255.F));
}

/// Calls visit(cell, pixel of x) for the cells of y's window that lie inside the image.
template <typename Visitor>
void for_each_cell(const Tensor& x, const PoolWindow& window, const Tensor& y, size_t pixel, Visitor visit) {
    const size_t image = pixel / y.width / y.height;
    const int top = static_cast<int>(pixel / y.width % y.height) * window.stride_y - window.offset;
    const int left = static_cast<int>(pixel % y.width) * window.stride_x - window.offset;
    for (int row = std::max(top, 0); row < std::min(top + window.size, x.height); ++row) {
        for (int column = std::max(left, 0); column < std::min(left + window.size, x.width); ++column)
            visit((row - top) * window.size + column - left,
                  x.pixel<uint8_t>((image * x.height + row) * x.width + column));
    }
}

/// What it packs is the kernel and the bias as they are.
class ReferenceConvolution : public FusedConvolution {
public:
    explicit ReferenceConvolution(const IntegerConvolution& convolution)
        : c_(convolution), s_(convolution.shape) {}

    size_t packed_bytes() const override { return (s_.kernel_count() + s_.filters) * sizeof(float); }
    size_t workspace_bytes() const override { return 0; }

    void pack(const float* kernel, const float* bias, void* packed) const override {
        std::copy_n(bias, s_.filters, std::copy_n(kernel, s_.kernel_count(), static_cast<float*>(packed)));
    }

    void run(const Tensor& x, const void* packed, const Tensor& y, void* /*workspace*/) const override {
        const size_t taps = s_.kernel_count() / s_.filters, depth = s_.channels / s_.groups;
        const auto* kernel = static_cast<const float*>(packed);
        const RoundedKernel rounded = c_.round(kernel, kernel + s_.kernel_count());
        const PoolWindow window{s_.size, s_.stride_y, s_.stride_x, s_.padding};
        for (size_t pixel = 0; pixel < y.pixels(); ++pixel) {
            for (int f = 0; f < s_.filters; ++f) {
                int64_t sum = rounded.biases[f];
                for_each_cell(x, window, y, pixel, [&](int cell, const uint8_t* bytes) {
                    const int8_t* weights = &rounded.weights[f * taps + cell * depth];
                    if (s_.groups > 1) bytes += f;
                    for (size_t i = 0; i < depth; ++i)
                        sum += int64_t{weights[i]} * (bytes[i] - c_.input.zero_point);
                });
                const float value =
                    activated(c_.activation, static_cast<float>(sum) * c_.factor(rounded.scales[f]));
                put(y, pixel, f, c_.scales_first() ? value : value / c_.output_scale(), c_.output.zero_point);
            }
        }
    }

private:
    IntegerConvolution c_;
    ConvolutionShape s_;
};

class ReferenceIntegers : public IntegerOperations {
public:
    std::string name() const override { return "reference"; }

    std::unique_ptr<FusedConvolution> plan(const IntegerConvolution& convolution) override {
        return std::make_unique<ReferenceConvolution>(convolution);
    }

    void sum(const QuantizedTensor& a, const QuantizedTensor& b, Activation activation,
             const QuantizedTensor& y) override {
        for (size_t pixel = 0; pixel < y.values.pixels(); ++pixel) {
            for (int c = 0; c < y.values.channels; ++c) {
                const auto term = [&](const QuantizedTensor& t) {
                    if (t.values.data == nullptr) return 0.F;
                    if (t.values.type == DataType::f32)
                        return t.values.pixel<float>(pixel)[c] * term_factor(t, y);
                    return static_cast<float>(t.values.pixel<uint8_t>(pixel)[c] - t.quantization.zero_point) *
                           term_factor(t, y);
                };
                put(y.values, pixel, c, activated(activation, term(a) + term(b)), y.quantization.zero_point);
            }
        }
    }

    void max_pool(const Tensor& x, const PoolWindow& window, const Tensor& y) override {
        for (size_t pixel = 0; pixel < y.pixels(); ++pixel) {
            for (int c = 0; c < y.channels; ++c) {
                uint8_t most = 0;
                for_each_cell(x, window, y, pixel,
                              [&](int /*cell*/, const uint8_t* bytes) { most = std::max(most, bytes[c]); });
                y.pixel<uint8_t>(pixel)[c] = most;
            }
        }
    }

    void upsample(const Tensor& x, const Tensor& y) override {
        for (size_t pixel = 0; pixel < y.pixels(); ++pixel) {
            const size_t row = pixel / y.width * x.height / y.height,
                         column = pixel % y.width * x.width / y.width;
            std::memcpy(y.pixel<uint8_t>(pixel), x.pixel<uint8_t>(row * x.width + column), y.channels);
        }
    }
};

}  // namespace

IntegerOperations& reference_integers() {
    static ReferenceIntegers integers;
    return integers;
}

}  // namespace stoker
