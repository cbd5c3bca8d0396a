#include "import/onnx/recognition.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <unordered_map>

#include "import/onnx/array_tools.h"
#include "stoker/base/random.h"

namespace stoker::onnx {
namespace {

/// Of one image. Nothing if the result is no feature map.
std::optional<Shape> map_shape(const Array& result) {
    if (result.shape.size() != 4 || result.floats.empty()) return std::nullopt;
    const auto side = [&](size_t axis) { return static_cast<int>(result.shape[axis]); };
    return Shape{side(1), side(2), side(3)};
}

View join_sources(const Plan& plan, const Trial& trial) {
    std::vector<View> views;
    views.reserve(trial.sources.size());
    for (const int layer : trial.sources) views.push_back(plan.whole(layer));
    return plan.join(views);
}

struct AttentionShape {
    size_t heads = 1, key_dim = 1, value_dim = 1, pixels = 1;
};

/// Whether one head's output at one pixel is what attention gives. Both are [channels][pixels].
bool attends(const AttentionShape& s, const float* input, const float* output, size_t pixel) {
    // An FP16 export rounds the scale. A wrong reading is off by about 1.
    constexpr double kTolerance = 0.02;
    const float *keys = input + s.key_dim * s.pixels, *values = keys + s.key_dim * s.pixels;
    std::vector<double> weights(s.pixels);
    for (size_t d = 0; d < s.key_dim; ++d) {
        const double query = input[d * s.pixels + pixel] / std::sqrt(static_cast<double>(s.key_dim));
        for (size_t other = 0; other < s.pixels; ++other)
            weights[other] += query * keys[d * s.pixels + other];
    }
    double total = 0;
    for (double& weight : weights) total += weight = std::exp(weight);
    for (size_t d = 0; d < s.value_dim; ++d) {
        const double sum = std::inner_product(weights.begin(), weights.end(), values + d * s.pixels, 0.0);
        if (!(std::abs(sum / total - output[d * s.pixels + pixel]) <= kTolerance)) return false;
    }
    return true;
}

bool attends(const AttentionShape& s, const Array& input, const Array& output) {
    constexpr size_t kPixelsTried = 16;
    for (size_t head = 0; head < s.heads; ++head) {
        const float* own_input = &input.floats[head * (2 * s.key_dim + s.value_dim) * s.pixels];
        for (size_t i = 0; i < kPixelsTried; ++i) {
            const size_t pixel = i * (s.pixels - 1) / (kPixelsTried - 1);
            if (!attends(s, own_input, &output.floats[head * s.value_dim * s.pixels], pixel)) return false;
        }
    }
    return true;
}

template <typename Function>
bool follows(const Array& points, const Array& results, Function function) {
    return std::ranges::equal(points.floats, results.floats, [&](float x, float y) {
        return std::isfinite(y) && std::abs(function(x) - y) <= 1e-4F * (1 + std::abs(y));
    });
}

}  // namespace

float trial_value(int layer, int channel, size_t pixel) {
    const uint64_t place =
        (static_cast<uint64_t>(layer + 2) << 50) + (static_cast<uint64_t>(channel) << 32) + pixel;
    return static_cast<float>(mix_bits(place) >> 40) * 0x1p-21F - 4;
}

Array trial_array(const Plan& plan, const View& view, int64_t images) {
    const Shape shape = plan.shape_of(view);
    const size_t pixels = shape.count() / shape.channels;
    Array array = make_array({images, shape.channels, shape.height, shape.width}, true);
    float* next = array.floats.data();
    for (int64_t image = 0; image < images; ++image) {
        for (const Piece& piece : view) {
            for (int channel = piece.first; channel < piece.first + piece.count; ++channel) {
                for (size_t pixel = 0; pixel < pixels; ++pixel)
                    *next++ = trial_value(piece.layer, channel, pixel);
            }
        }
    }
    return array;
}

std::optional<Rearrangement> find_rearrangement(const Plan& plan, const Trial& trial) {
    constexpr int kMaxBlock = 8;
    const std::optional<Shape> out = map_shape(trial.result);
    if (!out) return std::nullopt;
    Rearrangement order{join_sources(plan, trial)};
    const Shape in = plan.shape_of(order.source);
    const int block = order.block = in.height / out->height;
    if (block > kMaxBlock || in.height != block * out->height || in.width != block * out->width)
        return std::nullopt;

    const Array source = trial_array(plan, order.source, 1);
    const auto value = [&](const Rearrangement::Tap& tap, int y, int x) {
        const int row = y * block + tap.row, column = x * block + tap.column;
        return source.floats[(static_cast<size_t>(tap.channel) * in.height + row) * in.width + column];
    };
    std::unordered_multimap<float, Rearrangement::Tap> by_first_value;
    for (int i = 0; i < in.channels * block * block; ++i) {
        const Rearrangement::Tap tap{i / block / block, i / block % block, i % block};
        by_first_value.emplace(value(tap, 0, 0), tap);
    }
    const int pixels = out->height * out->width;
    for (int channel = 0; channel < out->channels; ++channel) {
        const float* plane = &trial.result.floats[static_cast<size_t>(channel) * pixels];
        const auto [first, end] = by_first_value.equal_range(plane[0]);
        const auto found = std::find_if(first, end, [&](const auto& entry) {
            int i = 0;
            while (i < pixels && plane[i] == value(entry.second, i / out->width, i % out->width)) ++i;
            return i == pixels;
        });
        if (found == end) return std::nullopt;
        order.taps.push_back(found->second);
    }
    return order;
}

View select_channels(const View& view, const std::vector<int>& channels) {
    View singles, selected;
    for (const Piece& piece : view) {
        for (int i = 0; i < piece.count; ++i) singles.push_back({piece.layer, piece.first + i, 1});
    }
    for (const int channel : channels) extend(selected, singles[channel]);
    if (selected.empty()) fail("its output is empty");
    return selected;
}

ImportedConvolution undo_rearrangement(const ImportedConvolution& c, const Rearrangement& order,
                                       int channels) {
    ImportedConvolution wide = c;
    wide.size *= order.block;
    wide.stride *= order.block;
    wide.padding *= order.block;
    wide.kernel = make_array({c.filters, channels, wide.size, wide.size}, true).floats;
    const float* weight = c.kernel.data();
    for (int filter = 0; filter < c.filters; ++filter) {
        for (const Rearrangement::Tap& tap : order.taps) {
            for (int cell = 0; cell < c.size * c.size; ++cell) {
                const int row = cell / c.size * order.block + tap.row,
                          column = cell % c.size * order.block + tap.column;
                wide.kernel[((filter * channels + tap.channel) * wide.size + row) * wide.size + column] +=
                    *weight++;
            }
        }
    }
    return wide;
}

std::optional<View> add_attention(Plan& plan, const Trial& trial) {
    const std::optional<Shape> out = map_shape(trial.result);
    if (!out) return std::nullopt;
    const View source = join_sources(plan, trial);
    const Shape in = plan.shape_of(source);
    const int key_channels = (in.channels - out->channels) / 2;
    if (in != Shape{2 * key_channels + out->channels, out->height, out->width}) return std::nullopt;
    const size_t pixels = in.count() / in.channels;
    if (pixels == 1)
        fail("its attention has one pixel, which does not show its heads. Export at a larger size.");

    const Array input = trial_array(plan, source, 1);
    for (int heads = 1; heads <= key_channels; ++heads) {
        if (key_channels % heads != 0 || out->channels % heads != 0) continue;
        const AttentionShape shape{static_cast<size_t>(heads), static_cast<size_t>(key_channels / heads),
                                   static_cast<size_t>(out->channels / heads), pixels};
        if (!attends(shape, input, trial.result)) continue;
        return plan.add(
            {.section = "attention",
             .inputs = {source},
             .shape = *out,
             .keys = CfgKeys{{"heads", std::to_string(heads)}, {"key_dim", std::to_string(shape.key_dim)}}});
    }
    return std::nullopt;
}

Array curve_points() {
    Array points;
    points.floats = {0, 1000, -1000, 50, -50};
    for (int quarters = -48; quarters <= 48; ++quarters)
        points.floats.push_back(static_cast<float>(quarters) / 4);
    points.shape = {std::ssize(points.floats)};
    return points;
}

std::optional<View> add_curve(Plan& plan, const View& x, const Array& results) {
    const Array points = curve_points();
    if (results.floats.size() != points.floats.size()) return std::nullopt;
    const float shift = results.floats[0], scale = (results.floats[1] - shift) / points.floats[1];
    if (follows(points, results, [&](float value) { return scale * value + shift; })) {
        if (scale == 1 && shift == 0) return x;
        const size_t channels = plan.shape_of(x).channels;
        return plan.add_affine(x, std::vector(channels, scale), std::vector(channels, shift), false);
    }
    for (int index = 0; index < kActivationCount; ++index) {
        const auto kind = static_cast<Activation>(index);
        const auto activation = [&](float value) {
            with_activation(
                kind, [&](auto constant) { value = stoker::activate<decltype(constant)::value>(value); });
            return value;
        };
        if (follows(points, results, activation)) return plan.add_activation(x, kind);
    }
    return std::nullopt;
}

}  // namespace stoker::onnx
