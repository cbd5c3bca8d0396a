#include "backend/chain_rows.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "backend/case_run.h"
#include "stoker/backend/chain.h"

namespace stoker {
namespace {

constexpr int kDepthwise = 0;

struct Layer {
    int filters, size = 1, stride = 1;
};

struct Form {
    const char* name;
    Activation inner, last;
    Margins margins;
};

struct Convolution {
    ConvolutionShape shape;
    Activation activation;
    Tensor kernel;  ///< FP32.
    const float* bias;
};

/// Hands out the parts of one workspace, since both ways must take the same operands from the run.
class Room {
public:
    size_t take(size_t bytes) { return std::exchange(bytes_, bytes_ + round_up(bytes, 256)); }
    std::byte* open(CaseRun& r) const { return static_cast<std::byte*>(r.workspace(bytes_)); }

private:
    size_t bytes_ = 0;
};

/// False if the back end has no chain for them. One layer with no shortcut needs none.
bool run_as_chain(CaseRun& r, std::span<const Convolution> layers, ChainData data) {
    const ChainPlanner* planner = r.backend().chain_planner();
    if (planner == nullptr) return false;
    Room room;
    std::vector<std::unique_ptr<FusedConvolution>> plans;
    std::vector<ChainLink> links;
    for (const Convolution& layer : layers) {
        plans.push_back(r.backend().fuse(layer.shape, layer.activation));
        links.push_back({plans.back().get(), room.take(plans.back()->packed_bytes())});
    }
    const bool adds = data.addend.data != nullptr;
    const std::unique_ptr<FusedChain> chain = planner->plan(links, adds);
    if (!chain && (adds || layers.size() > 1)) return false;
    const size_t workspace = room.take(chain ? chain->workspace_bytes() : plans[0]->workspace_bytes());
    std::byte* const start = room.open(r);
    for (size_t i = 0; i < layers.size(); ++i)
        plans[i]->pack(layers[i].kernel.pixel<float>(0), layers[i].bias, start + links[i].packed_offset);
    data.packed = start;
    data.workspace = start + workspace;
    chain ? chain->run(data) : plans[0]->run(data.x, data.packed, data.y, data.workspace);
    return true;
}

void run_apart(CaseRun& r, std::span<const Convolution> layers, const ChainData& data) {
    Backend& backend = r.backend();
    size_t largest = data.x.bytes();
    for (const Convolution& layer : layers) {
        largest = std::max({largest, layer.shape.output(nullptr).bytes(), layer.kernel.bytes(),
                            backend.convolution(layer.shape, ConvolutionPass::forward).workspace_bytes()});
    }
    largest = round_up(largest, 256);
    auto* const input = static_cast<std::byte*>(r.workspace(4 * largest));
    std::byte *const sums = input + largest, *const workspace = sums + largest;
    backend.convert(data.x, layers[0].shape.input(input), 1, nullptr);
    for (const auto& [s, activation, weights, bias] : layers) {
        Tensor kernel = weights;
        kernel.data = workspace + largest;
        kernel.type = s.type;
        backend.convert(weights, kernel, 1, nullptr);
        backend.convolution(s, ConvolutionPass::forward).run({input, kernel.data, sums, workspace});
        backend.normalize(s.output(sums), {.bias = bias, .activation = activation}, s.output(input));
    }
    const Tensor result = layers.back().shape.output(input);
    data.addend.data != nullptr ? backend.add(result, data.addend, data.y)
                                : backend.convert(result, data.y, 1, nullptr);
}

void run_layers(CaseRun& r, Extent extent, const std::vector<Layer>& layers, bool adds, const Form& form) {
    const Tensor x = r.tensor(extent, form.margins);
    std::vector<Convolution> convolutions;
    for (const Layer& layer : layers) {
        const bool depthwise = layer.filters == kDepthwise;
        const ConvolutionShape s{r.type(),
                                 extent.images,
                                 extent.height,
                                 extent.width,
                                 extent.channels,
                                 depthwise ? extent.channels : layer.filters,
                                 layer.size,
                                 layer.stride,
                                 layer.stride,
                                 layer.size / 2,
                                 1,
                                 depthwise ? extent.channels : 1};
        const int channels = s.channels / s.groups;
        const float bound = 1.5F / std::sqrt(static_cast<float>(s.size * s.size * channels));
        convolutions.push_back({s, &layer == &layers.back() ? form.last : form.inner,
                                r.fp32_tensor({s.filters, s.size, s.size, channels}, -bound, bound),
                                r.floats(s.filters)});
        extent = {s.images, s.output_height(), s.output_width(), s.filters};
    }
    const ChainData data{x, adds ? r.tensor(extent, form.margins) : Tensor{}, r.output(extent, form.margins)};
    if (!run_as_chain(r, convolutions, data)) run_apart(r, convolutions, data);
}

}  // namespace

void add_chain_rows(std::vector<OperationCase>& table) {
    static constexpr Form kForms[] = {{"leaky", Activation::leaky, Activation::linear, {}},
                                      {"relu and mish on slices", Activation::relu, Activation::mish, {3, 2}},
                                      {"swish", Activation::swish, Activation::leaky, {}}};
    const auto add = [&](const char* name, Extent extent, const std::vector<Layer>& layers, bool adds) {
        for (const Form& form : kForms) {
            table.push_back({fmt::format("chain {}, {}", name, form.name),
                             [=](CaseRun& r) { run_layers(r, extent, layers, adds, form); }, false, 1e-4F,
                             false, 4});
        }
    };
    add("of a block in many bands", {1, 23, 40, 8}, {{40}, {kDepthwise, 3}, {8}}, true);
    add("of a block of odd channels", {2, 7, 13, 5}, {{21}, {kDepthwise, 5}, {19}}, true);
    add("of a block of stride 2", {1, 37, 61, 4}, {{24}, {kDepthwise, 3, 2}, {4}}, false);
    add("of a wide block of few pixels", {1, 5, 6, 96}, {{192}, {kDepthwise, 5}, {24}}, true);
    add("from a first layer", {2, 30, 47, 3}, {{16, 3, 2}, {kDepthwise, 3}, {12}}, false);
    add("from a depthwise layer", {3, 19, 31, 20}, {{kDepthwise, 5, 2}, {51}}, false);
    add("to a depthwise layer", {1, 2, 3, 16}, {{70}, {kDepthwise, 3}}, true);
    add("of two 1x1", {2, 15, 17, 12}, {{36}, {12}}, true);
    add("of a 1x1 and a shortcut", {1, 3, 3, 200}, {{130}}, true);
    add("of a 3x3 and a shortcut", {1, 10, 11, 32}, {{48, 3}}, true);
    // In bf16 these are oneDNN's, on a CPU that has it in hardware.
    add("of one deep 3x3", {2, 5, 7, 80}, {{24, 3, 2}}, false);
    add("of one wide 1x1", {1, 3, 5, 200}, {{70}}, false);
}

}  // namespace stoker
