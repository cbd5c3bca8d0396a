#include <fmt/core.h>

#include "import/timm/backbone.h"

namespace stoker::timm {
namespace {

constexpr Activation kRelu = Activation::relu, kLinear = Activation::linear;

/// One 7x7 convolution, or three of 3x3.
int add_stem(Backbone& net) {
    if (net.has("conv1")) return net.stem("conv1", "bn1", kRelu);
    const int x = net.convolution(net.stem("conv1.0", "conv1.1", kRelu), "conv1.3", "conv1.4", kRelu);
    return net.convolution(x, "conv1.6", "bn1", kRelu);
}

int add_residual(Backbone& net, int input, const std::string& block, int stride) {
    const auto step = [&](int x, int number, Activation activation, int step_stride) {
        return net.convolution(x, fmt::format("{}.conv{}", block, number),
                               fmt::format("{}.bn{}", block, number), activation, step_stride);
    };
    const bool is_bottleneck = net.has(block + ".conv3");
    const int x = is_bottleneck ? step(step(step(input, 1, kRelu, 1), 2, kRelu, stride), 3, kLinear, 1)
                                : step(step(input, 1, kRelu, stride), 2, kLinear, 1);
    if (!net.has(block + ".se.fc1")) return x;
    return net.excite(x, block + ".se.fc1", kRelu, block + ".se.fc2", Activation::logistic);
}

/// The input itself, a convolution with the stride, or in ResNet-D a mean and then a convolution.
int add_bypass(Backbone& net, int input, const std::string& block, int stride) {
    const std::string part = block + ".downsample.";
    if (net.has(part + '0')) return net.convolution(input, part + '0', part + '1', kLinear, stride);
    if (!net.has(part + '1')) return input;
    if (stride > 1) {
        const Shape in = net.builder.shape_of(input);
        input = net.builder.section("local_avgpool", input, {{"size", "2"}, {"stride", "2"}},
                                    {in.channels, (in.height + 1) / 2, (in.width + 1) / 2});
    }
    return net.convolution(input, part + '1', part + '2', kLinear);
}

}  // namespace

void add_resnet(Backbone& backbone) {
    int x = add_stem(backbone);
    backbone.begin_block("maxpool", x, 2);
    x = backbone.builder.max_pool(x, 3, 2, 2);
    for (int stage = 1; stage <= 4; ++stage) {
        for (int index = 0;; ++index) {
            const std::string block = fmt::format("layer{}.{}", stage, index);
            if (index > 0 && !backbone.has(block + ".conv1")) break;
            const int stride = stage > 1 && index == 0 ? 2 : 1;
            backbone.begin_block(block, x, stride);
            const int residual = add_residual(backbone, x, block, stride);
            x = backbone.builder.shortcut(residual, add_bypass(backbone, x, block, stride), kRelu);
        }
    }
    backbone.end_stride(x);
    backbone.ignore("fc");
}

}  // namespace stoker::timm
