#include "import/onnx/plan.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "stoker/base/error.h"

namespace stoker::onnx {
namespace {

// Well above any detector's, and low enough that no product of sizes overflows.
constexpr size_t kMaxLayers = 10'000;
constexpr int kMaxChannels = 1 << 18, kMaxSide = 1 << 16;

void check_limits(Shape shape) {
    if (shape.count() == 0) fail("its output is empty");
    if (shape.channels > kMaxChannels || std::max(shape.height, shape.width) > kMaxSide)
        fail("its output is past the limits of {} channels and {} pixels a side", kMaxChannels, kMaxSide);
}

bool is_plain_1x1(const PlannedLayer& layer) {
    const std::optional<ImportedConvolution>& c = layer.convolution;
    return c && c->size == 1 && c->stride == 1 && c->groups == 1 && c->padding == 0 && !layer.is_affine;
}

/// Whether `first` now does the work of both.
bool absorb(PlannedLayer& first, const PlannedLayer& second) {
    if (first.activation != Activation::linear) return false;
    if (second.section == "activation") {
        first.activation = second.activation;
        return true;
    }
    if (!second.is_affine || !second.convolution || !first.convolution) return false;
    ImportedConvolution& c = *first.convolution;
    const std::vector<float>&scale = second.convolution->kernel, &shift = second.convolution->bias;
    const size_t fan_in = c.kernel.size() / c.filters;
    for (size_t i = 0; i < c.kernel.size(); ++i) c.kernel[i] *= scale[i / fan_in];
    for (int f = 0; f < c.filters; ++f) c.bias[f] = c.bias[f] * scale[f] + shift[f];
    return true;
}

}  // namespace

void extend(View& view, const Piece& piece) {
    if (!view.empty() && view.back().layer == piece.layer &&
        view.back().first + view.back().count == piece.first) {
        view.back().count += piece.count;
    } else {
        view.push_back(piece);
    }
}

Shape Plan::shape_of(const View& view) const {
    Shape shape = shape_of(view.at(0).layer);
    shape.channels = 0;
    for (const Piece& piece : view) shape.channels += piece.count;
    return shape;
}

View Plan::join(const std::vector<View>& views) const {
    View joined;
    Shape total = shape_of(views.at(0));
    total.channels = 0;
    for (const View& view : views) {
        const Shape shape = shape_of(view);
        if (shape.height != total.height || shape.width != total.width)
            fail("it joins maps of {}x{} and {}x{}", total.width, total.height, shape.width, shape.height);
        total.channels += shape.channels;
        check_limits(total);
        for (const Piece& piece : view) extend(joined, piece);
    }
    return joined;
}

View Plan::add(PlannedLayer layer) {
    check_limits(layer.shape);
    if (layers.size() == kMaxLayers) fail("the network is past the limit of {} layers", kMaxLayers);
    layers.push_back(std::move(layer));
    return whole(static_cast<int>(layers.size()) - 1);
}

View Plan::add_activation(const View& x, Activation activation) {
    return add({.section = "activation", .inputs = {x}, .shape = shape_of(x), .activation = activation});
}

View Plan::add_affine(const View& x, std::vector<float> scale, std::vector<float> shift,
                      bool wants_batch_norm) {
    ImportedConvolution convolution;
    convolution.filters = convolution.groups = shape_of(x).channels;
    convolution.kernel = std::move(scale);
    convolution.bias = std::move(shift);
    return add({.section = "convolutional",
                .inputs = {x},
                .shape = shape_of(x),
                .activation = Activation::linear,
                .convolution = std::move(convolution),
                .wants_batch_norm = wants_batch_norm,
                .is_affine = true});
}

View Plan::join_siblings(const View& view) {
    const auto can_join = [&](const Piece& piece) {
        return piece.layer != kNetworkInput && View{piece} == whole(piece.layer) &&
               is_plain_1x1(layers[piece.layer]);
    };
    View result;
    for (const Piece& piece : view) {
        if (result.empty() || !can_join(result.back()) || !can_join(piece) ||
            layers[result.back().layer].inputs != layers[piece.layer].inputs) {
            result.push_back(piece);
            continue;
        }
        PlannedLayer both = layers[result.back().layer];
        // NOLINTBEGIN(bugprone-unchecked-optional-access): can_join() has checked
        ImportedConvolution& first = *both.convolution;
        const ImportedConvolution& second = *layers[piece.layer].convolution;
        // NOLINTEND(bugprone-unchecked-optional-access)
        both.shape.channels = first.filters += second.filters;
        first.kernel.insert(first.kernel.end(), second.kernel.begin(), second.kernel.end());
        first.bias.insert(first.bias.end(), second.bias.begin(), second.bias.end());
        result.back() = add(std::move(both))[0];
    }
    return result;
}

void Plan::merge_layers() {
    const auto for_each_read = [](PlannedLayer& layer, const auto& visit) {
        for (View& view : layer.inputs) {
            for (Piece& piece : view) {
                if (piece.layer != kNetworkInput) visit(piece);
            }
        }
    };
    std::vector<int> readers(layers.size()), merged_into(layers.size());
    std::iota(merged_into.begin(), merged_into.end(), 0);
    for (PlannedLayer& layer : layers)
        for_each_read(layer, [&](const Piece& piece) { ++readers[piece.layer]; });

    for (size_t index = 0; index < layers.size(); ++index) {
        PlannedLayer& layer = layers[index];
        for_each_read(layer, [&](Piece& piece) { piece.layer = merged_into[piece.layer]; });
        const int before = layer.inputs[0][0].layer;
        if (before != kNetworkInput && readers[before] == 1 && layer.inputs[0] == whole(before) &&
            absorb(layers[before], layer)) {
            merged_into[index] = before;
            readers[before] = readers[index];
        }
    }
}

}  // namespace stoker::onnx
