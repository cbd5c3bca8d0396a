// Each operation as its definition reads: one value at a time, sums in double, the C library's functions.

#include <algorithm>
#include <cmath>

#include "backend/host_backend.h"
#include "backend/reference/reference_convolution.h"
#include "stoker/backend/devices.h"
#include "stoker/math/batch_norm.h"
#include "stoker/math/dropout.h"

namespace stoker {
namespace {

float& at(const Tensor& t, size_t pixel, int channel) {
    return t.pixel<float>(pixel)[channel];
}

size_t pixel_at(const Tensor& t, size_t image, int y, int x) {
    return (image * t.height + y) * t.width + x;
}

template <typename Visitor>
void for_each_value(const Tensor& t, Visitor visit) {
    for (size_t pixel = 0; pixel < t.pixels(); ++pixel) {
        for (int channel = 0; channel < t.channels; ++channel) visit(pixel, channel);
    }
}

struct Position {
    size_t image;
    int y, x;

    Position(const Tensor& t, size_t pixel)
        : image(pixel / t.width / t.height),
          y(static_cast<int>(pixel / t.width % t.height)),
          x(static_cast<int>(pixel % t.width)) {}
};

double activated(Activation kind, double x) {
    switch (kind) {
        case Activation::leaky: return x > 0 ? x : 0.1 * x;
        case Activation::relu: return x > 0 ? x : 0;
        case Activation::logistic: return 1 / (1 + std::exp(-x));
        case Activation::swish: return x / (1 + std::exp(-x));
        case Activation::mish: return x * std::tanh(std::log1p(std::exp(x)));
        default: return x;
    }
}

/// Numerical, so that it shares no formula with the code under test.
double slope(Activation kind, double x) {
    const double step = std::copysign(1e-7, x > 0 ? 1 : -1);  // away from the corner at 0
    return (activated(kind, x + step) - activated(kind, x)) / step;
}

/// One channel of a Normalization.
struct Channel {
    double mean = 0, deviation = 1, scale = 1, bias = 0;

    Channel(const Normalization& n, int c) {
        if (n.bias != nullptr) bias = n.bias[c];
        if (n.mean == nullptr) return;
        mean = n.mean[c];
        deviation = std::sqrt(n.variance[c] + double{kBatchNormEpsilon});
        scale = n.scale[c];
    }
    double standardized(double x) const { return (x - mean) / deviation; }
    double shifted(double x) const { return scale * standardized(x) + bias; }
};

class ReferenceBackend : public HostBackend {
public:
    DeviceInfo info() const override { return {.name = "reference"}; }
    std::string why_not(DataType type) const override {
        return type == DataType::f32 ? "" : "it has only fp32";
    }

    void zero(const Tensor& y) override {
        for_each_value(y, [&](size_t p, int c) { at(y, p, c) = 0; });
    }

    void convert(const Tensor& x, const Tensor& y, float factor, const float* device_factor) override {
        if (device_factor != nullptr) factor *= *device_factor;
        for_each_value(y, [&](size_t p, int c) {
            at(y, p, c) =
                factor * (x.type == DataType::u8 ? static_cast<float>(x.pixel<uint8_t>(p)[c]) : at(x, p, c));
        });
    }

    void add(const Tensor& a, const Tensor& b, const Tensor& y) override {
        for_each_value(y, [&](size_t p, int c) { at(y, p, c) = at(a, p, c) + at(b, p, c); });
    }

    void batch_statistics(const Tensor& x, const BatchStatistics& s) override {
        const auto count = static_cast<double>(x.pixels());
        for (int c = 0; c < x.channels; ++c) {
            double mean = 0;
            double squares = 0;
            for (size_t p = 0; p < x.pixels(); ++p) mean += at(x, p, c) / count;
            for (size_t p = 0; p < x.pixels(); ++p) squares += std::pow(at(x, p, c) - mean, 2);
            s.mean[c] = static_cast<float>(mean);
            s.variance[c] = static_cast<float>(squares / count);
            if (!std::isfinite(squares)) continue;
            s.rolling_mean[c] = static_cast<float>(0.99 * s.rolling_mean[c] + 0.01 * mean);
            s.rolling_variance[c] =
                static_cast<float>(0.99 * s.rolling_variance[c] + 0.01 * squares / std::max(count - 1, 1.0));
        }
    }

    void normalize(const Tensor& x, const Normalization& n, const Tensor& y) override {
        for_each_value(y, [&](size_t p, int c) {
            at(y, p, c) = static_cast<float>(activated(n.activation, Channel(n, c).shifted(at(x, p, c))));
        });
    }

    void normalize_backward(const Tensor& x, const Normalization& n, const Tensor& dy, const Tensor& dx,
                            const NormalizationDeltas& deltas) override {
        for (int c = 0; c < x.channels; ++c) {
            const Channel channel(n, c);
            const auto delta = [&](size_t p) {
                return at(dy, p, c) * slope(n.activation, channel.shifted(at(x, p, c)));
            };
            double bias_delta = 0;
            double scale_delta = 0;
            for (size_t p = 0; p < x.pixels(); ++p) {
                bias_delta += delta(p);
                scale_delta += delta(p) * channel.standardized(at(x, p, c));
            }
            if (deltas.bias != nullptr) deltas.bias[c] += static_cast<float>(bias_delta);
            if (deltas.scale != nullptr) deltas.scale[c] += static_cast<float>(scale_delta);
            for (size_t p = 0; p < x.pixels(); ++p) {
                const double through_statistics =
                    n.mean == nullptr
                        ? 0
                        : (bias_delta + channel.standardized(at(x, p, c)) * scale_delta) / x.pixels();
                at(dx, p, c) =
                    static_cast<float>((delta(p) - through_statistics) * channel.scale / channel.deviation);
            }
        }
    }

    void max_pool(const Tensor& x, const PoolWindow& window, const Tensor& y, uint8_t* winners) override {
        for_each_value(y, [&](size_t p, int c) {
            int winner = -1;
            for (int cell = 0; cell < window.size * window.size; ++cell) {
                const float* value = window_cell(x, Position(y, p), window, cell, c);
                if (value == nullptr || (winner >= 0 && *value <= at(y, p, c))) continue;
                at(y, p, c) = *value;
                winner = cell;
            }
            if (winners != nullptr) winners[p * y.channels + c] = static_cast<uint8_t>(winner);
        });
    }

    void max_pool_backward(const Tensor& dy, const PoolWindow& window, const uint8_t* winners,
                           const Tensor& dx) override {
        zero(dx);
        for_each_value(dy, [&](size_t p, int c) {
            *window_cell(dx, Position(dy, p), window, winners[p * dy.channels + c], c) += at(dy, p, c);
        });
    }

    void upsample(const Tensor& x, float factor, const Tensor& y) override {
        for_each_value(y, [&](size_t p, int c) { at(y, p, c) = factor * at(x, coarse_pixel(x, y, p), c); });
    }

    void sum_blocks(const Tensor& x, float factor, const Tensor& y) override {
        zero(y);
        for_each_value(x, [&](size_t p, int c) { at(y, coarse_pixel(y, x, p), c) += factor * at(x, p, c); });
    }

    void dropout(const Tensor& x, const DropoutMask& mask, const Tensor& y) override {
        for_each_value(y, [&](size_t p, int c) {
            at(y, p, c) = at(x, p, c) * dropout_factor(mask.step->dropout_key, mask.layer, p * y.channels + c,
                                                       mask.probability);
        });
    }

    void yolo_loss(const Tensor& raw, const YoloLoss& loss, const Tensor& delta) override {
        const int slots = raw.height * raw.width * loss.head.mask_count;
        *loss.figures = {};
        for (int image = 0; image < raw.images; ++image) {
            for (int slot = 0; slot < slots; ++slot)
                loss.figures->add(compute_slot(loss, raw, delta, image, slot));
        }
    }

    void update(const Update& u) override {
        const bool overflowed =
            !std::all_of(u.deltas, u.deltas + u.count, [](float d) { return std::isfinite(d); });
        for (int s = 0; s < u.segment_count; ++s) {
            const ParameterSegment& segment = u.segments[s];
            for (size_t i = segment.offset; i < segment.offset + segment.count; ++i) {
                if (!overflowed && u.step->iteration >= segment.first_update) update_weight(u, segment, i);
                if (u.averages != nullptr)
                    update_average(u.rule, u.step->average, u.weights[i], u.averages[i]);
                if (u.working_weights != nullptr) static_cast<float*>(u.working_weights)[i] = u.weights[i];
                u.deltas[i] = 0;
            }
        }
        u.loss_scale->after_update(overflowed);
    }

private:
    std::unique_ptr<ConvolutionPlan> plan_convolution(const ConvolutionShape& shape,
                                                      ConvolutionPass pass) override {
        return plan_reference_convolution(shape, pass);
    }

    /// Null outside the image.
    static float* window_cell(const Tensor& t, const Position& origin, const PoolWindow& window, int cell,
                              int channel) {
        const int y = origin.y * window.stride_y - window.offset + cell / window.size;
        const int x = origin.x * window.stride_x - window.offset + cell % window.size;
        if (y < 0 || y >= t.height || x < 0 || x >= t.width) return nullptr;
        return &at(t, pixel_at(t, origin.image, y, x), channel);
    }

    static size_t coarse_pixel(const Tensor& coarse, const Tensor& fine, size_t fine_pixel) {
        const Position position(fine, fine_pixel);
        const int stride = fine.width / coarse.width;
        return pixel_at(coarse, position.image, position.y / stride, position.x / stride);
    }

    static void update_weight(const Update& u, const ParameterSegment& segment, size_t i) {
        const OptimizerRule& rule = u.rule;
        const double delta = u.deltas[i] / u.loss_scale->scale;
        double step = 0;
        if (rule.adam) {
            const double pull = delta - double{rule.decay} * rule.images * u.weights[i];
            u.first_moments[i] =
                static_cast<float>(rule.beta1 * u.first_moments[i] + (1 - rule.beta1) * pull);
            u.second_moments[i] =
                static_cast<float>(rule.beta2 * u.second_moments[i] + (1 - rule.beta2) * pull * pull);
            step = u.first_moments[i] * u.step->adam_correction1 /
                   (std::sqrt(u.second_moments[i] * u.step->adam_correction2) + rule.epsilon);
        } else {
            step = rule.momentum * u.first_moments[i] + delta / rule.images -
                   (segment.decays ? rule.decay * u.weights[i] : 0);
            u.first_moments[i] = static_cast<float>(step);
        }
        const auto weight =
            static_cast<float>(u.weights[i] + step * u.step->learning_rate * segment.rate_factor);
        u.weights[i] = std::clamp(weight, -segment.clip, segment.clip);
    }
};

}  // namespace

std::unique_ptr<Backend> make_reference_backend() {
    return std::make_unique<ReferenceBackend>();
}

}  // namespace stoker
