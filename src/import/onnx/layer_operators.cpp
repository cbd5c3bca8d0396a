#include "import/onnx/layer_operators.h"

#include <algorithm>
#include <cmath>
#include <string_view>
#include <utility>

#include "stoker/base/error.h"
#include "stoker/base/unicode.h"

namespace stoker::onnx {
namespace {

constexpr int64_t kMaxWindow = 255;

/// Of an attribute that has a value for each axis.
int same_for_both(const Integers& list, const char* what) {
    if (list.size() != 2 || list[0] != list[1] || list[0] < 1 || list[0] > kMaxWindow)
        fail("its {} must be the same for height and width, and at most {}", what, kMaxWindow);
    return static_cast<int>(list[0]);
}

struct Padding {
    int before = 0, after = 0;
};

Padding read_padding(const Node& node, int reach, int stride) {
    const std::string automatic = node.text("auto_pad", "NOTSET");
    if (automatic == "VALID") return {};
    if (automatic != "NOTSET") {
        if (stride != 1 || reach % 2 == 0)
            fail("Stoker has auto_pad={} only for odd windows with stride 1", automatic);
        return {reach / 2, reach / 2};
    }
    const Integers pads = node.integers("pads", Integers(4));
    if (pads.size() != 4 || pads[0] != pads[1] || pads[2] != pads[3] || std::ranges::min(pads) < 0 ||
        std::ranges::max(pads) > kMaxWindow)
        fail("its pads must be the same for height and width, and at most {}", kMaxWindow);
    return {static_cast<int>(pads[0]), static_cast<int>(pads[2])};
}

Shape slide(Shape in, int channels, int padding, int reach, int stride) {
    if (std::min(in.height, in.width) + padding < reach) fail("its window is larger than its input");
    return {channels, (in.height + padding - reach) / stride + 1, (in.width + padding - reach) / stride + 1};
}

const std::vector<float>& per_channel(const Array& array, int channels) {
    if (std::ssize(array.floats) != channels) fail("it needs a value for each of {} channels", channels);
    return array.floats;
}

/// PyTorch's "/model.2/cv1/conv/Conv" becomes "model.2.cv1.conv".
std::string module_name(std::string name) {
    constexpr size_t kLongest = 80;
    if (name.starts_with('/')) name = name.substr(1, name.rfind('/') - 1);
    std::ranges::replace(name, '/', '.');
    return escape_controls(to_valid_utf8(name.substr(0, kLongest)));
}

/// The same function without dilation: a larger kernel, with zeros between the weights.
void spread_kernel(ImportedConvolution& c) {
    constexpr int kLargest = 9;
    const int reach = (c.size - 1) * c.dilation + 1;
    if (reach > kLargest) {
        fail(
            "its window spans {} pixels, and past {} Stoker has dilation only for an odd window with the "
            "padding "
            "that keeps the size",
            reach, kLargest);
    }
    const size_t size = c.size, cells = size * size;
    std::vector<float> spread(c.kernel.size() / cells * reach * reach);
    for (size_t i = 0; i < c.kernel.size(); ++i) {
        const size_t plane = i / cells, row = i / size % size, column = i % size;
        spread[(plane * reach + row * c.dilation) * reach + column * c.dilation] = c.kernel[i];
    }
    c.kernel = std::move(spread);
    c.size = reach;
    c.dilation = 1;
}

View convolve(Plan& plan, const Call& call, const View& x) {
    return add_convolution(plan, call.node, read_convolution(call, plan.shape_of(x)), x);
}

View normalize(Plan& plan, const Call& call, const View& x) {
    const int channels = plan.shape_of(x).channels;
    const auto array = [&](size_t index) { return per_channel(call.input(index), channels); };
    std::vector<float> scale = array(1), shift = array(2);
    const std::vector<float> mean = array(3), variance = array(4);
    const float epsilon = call.node.number("epsilon", 1e-5F);
    for (int c = 0; c < channels; ++c) {
        scale[c] /= std::sqrt(variance[c] + epsilon);
        shift[c] -= scale[c] * mean[c];
    }
    return plan.add_affine(x, std::move(scale), std::move(shift), true);
}

View pool(Plan& plan, const Call& call, const View& x) {
    const Node& node = call.node;
    const int size = same_for_both(node.integers("kernel_shape"), "window");
    const int stride = same_for_both(node.integers("strides", {1, 1}), "stride");
    if (same_for_both(node.integers("dilations", {1, 1}), "dilation") != 1)
        fail("Stoker's pools have no dilation");
    const auto [before, after] = read_padding(node, size, stride);
    const int padding = before + after;
    if (before != padding / 2) fail("Stoker's pools pad both sides alike, or the far one by a pixel more");
    const Shape in = plan.shape_of(x);
    if (node.integer("ceil_mode", 0) != 0 &&
        ((in.height + padding - size) % stride != 0 || (in.width + padding - size) % stride != 0))
        fail("Stoker's pools have no ceil_mode");
    if (padding > 0 && node.integer("count_include_pad", 0) != 0)
        fail("Stoker's pools do not count the padding");

    CfgKeys keys = {{"size", std::to_string(size)}, {"stride", std::to_string(stride)}};
    if (padding != size - 1) keys.emplace_back("padding", std::to_string(padding));
    return plan.add({.section = node.operation == "MaxPool" ? "maxpool" : "local_avgpool",
                     .inputs = {x},
                     .shape = slide(in, in.channels, padding, size, stride),
                     .keys = std::move(keys)});
}

View average(Plan& plan, const Call& /*call*/, const View& x) {
    return plan.add({.section = "avgpool", .inputs = {x}, .shape = Shape{plan.shape_of(x).channels, 1, 1}});
}

/// Whether the nearest pixel, by the node's rules, is always the one whose block it falls in.
bool repeats_pixels(const Call& call) {
    if (call.node.text("mode", "nearest") != "nearest") return false;
    if (call.operator_set < 11 || call.node.operation == "Upsample") return true;
    const std::string places = call.node.text("coordinate_transformation_mode", "half_pixel");
    const std::string rounding = call.node.text("nearest_mode", "round_prefer_floor");
    if (places == "asymmetric" || places == "tf_half_pixel_for_nn") return rounding == "floor";
    return (places == "half_pixel" || places == "pytorch_half_pixel") && rounding.starts_with("round");
}

View upsample(Plan& plan, const Call& call, const View& x) {
    constexpr double kMaxStride = 64;
    const Shape in = plan.shape_of(x);
    const auto listed = call.node.numbers.find("scales");
    const bool has_sizes = call.has(3) && call.input(3).count() > 0;
    const Array& given = listed != call.node.numbers.end() ? listed->second
                                                           : call.input(has_sizes                 ? 3
                                                                        : call.inputs.size() == 2 ? 1
                                                                                                  : 2);
    if (given.count() != 4 || call.node.numbers.contains("axes")) fail("it must give all four axes");
    const auto factor = [&](size_t axis, int side) { return given.at(axis) / (has_sizes ? side : 1); };
    const double stride = factor(2, in.height);
    if (!repeats_pixels(call) || factor(1, in.channels) != 1 || factor(3, in.width) != stride ||
        stride != std::floor(stride) || stride < 1 || stride > kMaxStride)
        fail("Stoker only enlarges by a whole factor, to the nearest pixel");
    const int whole = static_cast<int>(stride);
    return plan.add({.section = "upsample",
                     .inputs = {x},
                     .shape = Shape{in.channels, in.height * whole, in.width * whole},
                     .keys = CfgKeys{{"stride", std::to_string(whole)}}});
}

struct LayerOperator {
    std::string_view name;
    View (*add)(Plan& plan, const Call& call, const View& x);
};

constexpr LayerOperator kOperators[] = {
    {"AveragePool", pool},  {"BatchNormalization", normalize},
    {"Conv", convolve},     {"GlobalAveragePool", average},
    {"MaxPool", pool},      {"Resize", upsample},
    {"Upsample", upsample},
};

const LayerOperator* find_operator(const Node& node) {
    return std::ranges::find(kOperators, std::string_view(node.operation), &LayerOperator::name);
}

}  // namespace

bool is_layer_operator(const Node& node) {
    return node.domain.empty() && find_operator(node) != std::end(kOperators);
}

View add_layer(Plan& plan, const Call& call, const View& x) {
    return find_operator(call.node)->add(plan, call, x);
}

ImportedConvolution read_convolution(const Call& call, Shape input) {
    const Node& node = call.node;
    const Array& kernel = call.input(1);
    if (kernel.shape.size() != 4 || kernel.floats.empty()) fail("its kernel is not one for pictures");
    ImportedConvolution c;
    c.filters = static_cast<int>(kernel.shape[0]);
    c.size = same_for_both({kernel.shape[2], kernel.shape[3]}, "window");
    c.stride = same_for_both(node.integers("strides", {1, 1}), "stride");
    c.dilation = c.size == 1 ? 1 : same_for_both(node.integers("dilations", {1, 1}), "dilation");
    c.groups = static_cast<int>(std::clamp<int64_t>(node.integer("group", 1), 1, c.filters));
    if (kernel.shape[1] * c.groups != input.channels || c.filters % c.groups != 0)
        fail("its kernel does not fit an input of {} channels", input.channels);
    const auto [before, after] = read_padding(node, (c.size - 1) * c.dilation + 1, c.stride);
    if (before != after) fail("Stoker's convolutions pad all sides alike");
    c.kernel = kernel.floats;
    // A cfg counts padding in dilated steps, and has dilation only where that keeps the size.
    if (c.dilation > 1 && (c.size % 2 == 0 || 2 * before != (c.size - 1) * c.dilation)) spread_kernel(c);
    c.padding = before / c.dilation;
    c.bias = call.has(2) ? per_channel(call.input(2), c.filters) : std::vector<float>(c.filters);
    return c;
}

View add_convolution(Plan& plan, const Node& node, ImportedConvolution convolution, const View& x) {
    const ImportedConvolution& c = convolution;
    const Shape shape = slide(plan.shape_of(x), c.filters, 2 * c.padding * c.dilation,
                              (c.size - 1) * c.dilation + 1, c.stride);
    return plan.add({.section = "convolutional",
                     .inputs = {x},
                     .shape = shape,
                     .activation = Activation::linear,
                     .convolution = std::move(convolution),
                     // One pixel, as in a squeeze-and-excitation block, gives a small batch no statistics.
                     .wants_batch_norm = shape.height > 1 || shape.width > 1,
                     .name = module_name(node.name)});
}

}  // namespace stoker::onnx
