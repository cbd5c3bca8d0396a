// Each operation as its definition reads: one value at a time, sums in double, the C library's functions.
// Only the heads' losses, the weights' mix and their average are the code of `math` that the other back ends
// share.

#include <algorithm>
#include <cmath>

#include "backend/host_backend.h"
#include "backend/reference/reference_attention.h"
#include "backend/reference/reference_convolution.h"
#include "backend/reference/reference_integers.h"
#include "backend/reference/reference_painter.h"
#include "stoker/backend/devices.h"
#include "stoker/math/aligned_loss.h"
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

float& nchw_value(const Tensor& t, size_t image, size_t index) {
    const size_t plane = static_cast<size_t>(t.height) * t.width;
    return at(t, image * plane + index % plane, static_cast<int>(index / plane));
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
        case Activation::relu6: return x < 0 ? 0 : x > 6 ? 6 : x;
        case Activation::relie: return x > 0 ? x : 0.01 * x;
        case Activation::ramp: return x > 0 ? 1.1 * x : 0.1 * x;
        case Activation::loggy: return 2 / (1 + std::exp(-x)) - 1;
        case Activation::tanh: return std::tanh(x);
        case Activation::elu: return x >= 0 ? x : std::expm1(x);
        case Activation::selu: return 1.0507 * (x >= 0 ? x : 1.6732 * std::expm1(x));
        case Activation::gelu: return x / 2 * (1 + std::tanh(0.797885 * x + 0.035677 * x * x * x));
        case Activation::hard_mish: return x > 0 ? x : x > -2 ? x * x / 2 + x : 0;
        case Activation::hardtan: return x < -1 ? -1 : x > 1 ? 1 : x;
        case Activation::lhtan: return x < 0 ? 0.001 * x : x > 1 ? 1 + 0.001 * (x - 1) : x;
        case Activation::plse: return x < -4 ? 0.01 * (x + 4) : x > 4 ? 1 + 0.01 * (x - 4) : x / 8 + 0.5;
        case Activation::hard_swish: return x < -3 ? 0 : x > 3 ? x : x * (x + 3) / 6;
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
    DevicePainter* painter() override { return &reference_painter(); }

    IntegerOperations* integers() override { return &reference_integers(); }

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

    void multiply(const Tensor& x, const Tensor& gate, const Tensor& y) override {
        for_each_value(y, [&](size_t p, int c) {
            const Position position(y, p);
            const size_t pixel =
                pixel_at(gate, position.image, position.y % gate.height, position.x % gate.width);
            at(y, p, c) = at(x, p, c) * at(gate, pixel, c % gate.channels);
        });
    }

    void sum_pixels(const Tensor& a, const Tensor& b, float factor, const Tensor& y) override {
        for_each_value(y, [&](size_t image, int c) {
            double sum = 0;
            for (size_t p = pixel_at(a, image, 0, 0); p < pixel_at(a, image + 1, 0, 0); ++p)
                sum += double{at(a, p, c)} * (b.data != nullptr ? at(b, p, c) : 1);
            at(y, image, c) = static_cast<float>(factor * sum);
        });
    }

    void sum_channels(const Tensor& a, const Tensor& b, const Tensor& y) override {
        for (size_t p = 0; p < y.pixels(); ++p) {
            double sum = 0;
            for (int c = 0; c < a.channels; ++c) sum += double{at(a, p, c)} * at(b, p, c);
            at(y, p, 0) = static_cast<float>(sum);
        }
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
            const double rate = s.rate();
            s.rolling_mean[c] = static_cast<float>((1 - rate) * s.rolling_mean[c] + rate * mean);
            s.rolling_variance[c] = static_cast<float>((1 - rate) * s.rolling_variance[c] +
                                                       rate * squares / std::max(count - 1, 1.0));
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

    void average_pool(const Tensor& x, const PoolWindow& window, const Tensor& y) override {
        for_each_value(y, [&](size_t p, int c) {
            const std::vector<float*> cells = window_cells(x, Position(y, p), window, c);
            double sum = 0;
            for (const float* cell : cells) sum += *cell;
            at(y, p, c) = static_cast<float>(sum / std::ssize(cells));
        });
    }

    void average_pool_backward(const Tensor& dy, const PoolWindow& window, const Tensor& dx) override {
        zero(dx);
        for_each_value(dy, [&](size_t p, int c) {
            const std::vector<float*> cells = window_cells(dx, Position(dy, p), window, c);
            for (float* cell : cells) *cell += at(dy, p, c) / std::ssize(cells);
        });
    }

    void upsample(const Tensor& x, float factor, const Tensor& y) override {
        for_each_value(y, [&](size_t p, int c) { at(y, p, c) = factor * at(x, coarse_pixel(x, y, p), c); });
    }

    void sum_blocks(const Tensor& x, float factor, const Tensor& y) override {
        zero(y);
        for_each_value(x, [&](size_t p, int c) { at(y, coarse_pixel(y, x, p), c) += factor * at(x, p, c); });
    }

    // In NCHW memory, both orders are one rule, on sources of different shapes.
    void reorganize(const Tensor& x, ReorgOrder order, const Tensor& y) override {
        const bool forward = y.pixels() < x.pixels();
        const Tensor& fine = forward ? x : y;
        const Tensor& coarse = forward ? y : x;
        const size_t stride = fine.width / coarse.width;
        const size_t stretch = order == ReorgOrder::yolov2 ? stride : 1;
        const size_t channels = fine.channels / stretch / stretch;
        const size_t height = fine.height * stretch, width = fine.width * stretch;
        for (int image = 0; image < fine.images; ++image) {
            for (size_t source = 0; source < channels * height * width; ++source) {
                const size_t c = source / width / height, row = source / width % height,
                             column = source % width;
                const size_t plane = (row % stride * stride + column % stride) * channels + c;
                const size_t target =
                    (plane * (height / stride) + row / stride) * (width / stride) + column / stride;
                float& in_fine = nchw_value(fine, image, source);
                float& in_coarse = nchw_value(coarse, image, target);
                (forward ? in_coarse : in_fine) = forward ? in_fine : in_coarse;
            }
        }
    }

    void dropout(const Tensor& x, const DropoutMask& mask, const Tensor& y) override {
        for_each_value(y, [&](size_t p, int c) {
            at(y, p, c) = at(x, p, c) * dropout_factor(mask.step->dropout_key, mask.layer, p * y.channels + c,
                                                       mask.probability);
        });
    }

    void attend(const Tensor& x, const Attention& attention, const Tensor& y) override {
        reference_attend(x, attention, y);
    }

    void attend_backward(const Tensor& x, const Attention& attention, const Tensor& /*y*/, const Tensor& dy,
                         const Tensor& dx) override {
        reference_attend_backward(x, attention, dy, dx);
    }

    void slot_loss(const SlotRule& rule, const SlotOperands& operands, const Tensor& raw, const Tensor& delta,
                   HeadFigures* figures) override {
        *figures = {};
        for (int image = 0; image < raw.images; ++image) {
            const size_t first = pixel_at(raw, image, 0, 0);
            figures->add(
                compute_image(rule, operands, image, raw.pixel<float>(first), delta.pixel<float>(first)));
        }
    }

    void aligned_loss(const AlignedLoss& loss) override { compute_aligned_loss(loss); }

    void update(const Update& u) override {
        const bool overflowed =
            !std::all_of(u.deltas, u.deltas + u.count, [](float d) { return std::isfinite(d); });
        double squares = 0;
        for (size_t i = 0; i < u.count; ++i) squares += std::pow(u.deltas[i] / u.loss_scale->scale, 2);
        *u.gradient_norm = static_cast<float>(std::sqrt(squares) / u.rule.images);
        for (int s = 0; s < u.segment_count; ++s) {
            const ParameterSegment& segment = u.segments[s];
            for (size_t i = segment.offset; i < segment.offset + segment.count; ++i) {
                if (!overflowed && u.step->iteration >= segment.first_update) update_weight(u, segment, i);
                if (u.averages != nullptr) update_average(u.rule, *u.step, u.weights[i], u.averages[i]);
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

    static std::vector<float*> window_cells(const Tensor& x, Position position, const PoolWindow& window,
                                            int channel) {
        std::vector<float*> cells(static_cast<size_t>(window.size) * window.size);
        for (int cell = 0; cell < std::ssize(cells); ++cell)
            cells[cell] = window_cell(x, position, window, cell, channel);
        std::erase(cells, nullptr);
        return cells;
    }

    static size_t coarse_pixel(const Tensor& coarse, const Tensor& fine, size_t fine_pixel) {
        const Position position(fine, fine_pixel);
        return pixel_at(coarse, position.image, position.y / (fine.height / coarse.height),
                        position.x / (fine.width / coarse.width));
    }

    static void update_weight(const Update& u, const ParameterSegment& segment, size_t i) {
        const OptimizerRule& rule = u.rule;
        const double delta = u.deltas[i] / u.loss_scale->scale;
        double step = 0;
        if (rule.adam) {
            const double pull =
                delta - (rule.decoupled ? 0 : double{rule.decay} * rule.images * u.weights[i]);
            u.first_moments[i] =
                static_cast<float>(rule.beta1 * u.first_moments[i] + (1 - rule.beta1) * pull);
            u.second_moments[i] =
                static_cast<float>(rule.beta2 * u.second_moments[i] + (1 - rule.beta2) * pull * pull);
            step = u.first_moments[i] * u.step->adam_correction1 /
                   (std::sqrt(u.second_moments[i] * u.step->adam_correction2) + rule.epsilon);
            if (rule.decoupled && segment.decays) step -= rule.decay * u.weights[i];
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
