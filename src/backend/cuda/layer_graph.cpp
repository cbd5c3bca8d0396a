#include "backend/cuda/layer_graph.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstdint>

#include "backend/cuda/descriptions.h"

namespace stoker::cuda {
namespace {

constexpr int64_t kBiasId = 'b', kAddendId = 'z', kFirstVirtualId = 1000;

/// One pointwise operation of an activation.
struct Link {
    cudnnPointwiseMode_t mode;
    std::optional<Descriptor::Name> setting{};
    float value = 0;
};

/// Nothing if cuDNN lacks it. A multiplication's other factor is the activation's input.
std::optional<std::vector<Link>> links_of(Activation activation) {
    using Links = std::vector<Link>;
    switch (activation) {
        case Activation::linear: return Links();
        case Activation::relu: return Links{Link{CUDNN_POINTWISE_RELU_FWD}};
        case Activation::leaky:
            return Links{
                Link{CUDNN_POINTWISE_RELU_FWD, CUDNN_ATTR_POINTWISE_RELU_LOWER_CLIP_SLOPE, kLeakySlope}};
        case Activation::relu6:
            return Links{Link{CUDNN_POINTWISE_RELU_FWD, CUDNN_ATTR_POINTWISE_RELU_UPPER_CLIP, 6}};
        case Activation::logistic: return Links{Link{CUDNN_POINTWISE_SIGMOID_FWD}};
        case Activation::swish: return Links{Link{CUDNN_POINTWISE_SWISH_FWD}};
        case Activation::mish:
            return Links{Link{CUDNN_POINTWISE_SOFTPLUS_FWD}, Link{CUDNN_POINTWISE_TANH_FWD},
                         Link{CUDNN_POINTWISE_MUL}};
        default: return std::nullopt;
    }
}

bool is_aligned(const Tensor& tensor) {
    const size_t size = size_of(tensor.type);
    return (reinterpret_cast<uintptr_t>(tensor.data) | tensor.channels * size | tensor.stride * size) %
               kTensorAlignment ==
           0;
}

Descriptor describe_pointwise(const Link& link, const Descriptor& x, const Descriptor* other,
                              const Descriptor& y) {
    Descriptor function(CUDNN_BACKEND_POINTWISE_DESCRIPTOR);
    function.set(CUDNN_ATTR_POINTWISE_MODE, CUDNN_TYPE_POINTWISE_MODE, link.mode)
        .set(CUDNN_ATTR_POINTWISE_MATH_PREC, CUDNN_TYPE_DATA_TYPE, CUDNN_DATA_FLOAT);
    if (link.setting) function.set(*link.setting, CUDNN_TYPE_FLOAT, link.value);
    Descriptor operation(CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR);
    operation.set(CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR, function.finalize())
        .set(CUDNN_ATTR_OPERATION_POINTWISE_XDESC, x)
        .set(CUDNN_ATTR_OPERATION_POINTWISE_YDESC, y);
    if (other != nullptr) operation.set(CUDNN_ATTR_OPERATION_POINTWISE_BDESC, *other);
    return operation.finalize();
}

/// What lies between the operations is FP32, and is never stored.
std::vector<Descriptor> describe_layer(const LayerForm& form) {
    const ConvolutionShape& s = form.shape;
    const std::vector<Link> links = links_of(form.activation).value_or(std::vector<Link>());
    const size_t count = 2 + links.size() + (form.has_addend() ? 1 : 0);
    const Tensor between =
        dense_tensor(nullptr, DataType::f32, s.images, form.y.height, form.y.width, s.filters);

    Descriptor last = describe_tensor(kFirstVirtualId, between, true);
    std::vector<Descriptor> operations = {
        describe_convolution(s, ConvolutionPass::forward, describe_tensor(kInputId, form.x), last)};
    const auto append = [&](const Link& link, const Descriptor* other) {
        const Descriptor result =
            operations.size() + 1 == count
                ? describe_tensor(kOutputId, form.y)
                : describe_tensor(kFirstVirtualId + static_cast<int64_t>(operations.size()), between, true);
        operations.push_back(describe_pointwise(link, last, other, result));
        last = result;
    };
    const Descriptor bias =
        describe_tensor(kBiasId, dense_tensor(nullptr, graph_bias_type(form), 1, 1, 1, s.filters));
    append({CUDNN_POINTWISE_ADD}, &bias);
    const Descriptor biased = last;
    for (const Link& link : links) append(link, link.mode == CUDNN_POINTWISE_MUL ? &biased : nullptr);
    if (form.has_addend()) {
        const Descriptor addend = describe_tensor(kAddendId, form.addend);
        append({CUDNN_POINTWISE_ADD}, &addend);
    }
    return operations;
}

std::string layout_name(const Tensor& tensor) {
    return fmt::format("{}/{}{}", name_of(tensor.type), tensor.stride,
                       reinterpret_cast<uintptr_t>(tensor.data) % kTensorAlignment == 0 ? "" : "/unaligned");
}

}  // namespace

std::string LayerForm::name() const {
    const std::string convolution = name_of(shape, ConvolutionPass::forward);
    return fmt::format("{},{},x={},y={}{}{}", convolution.substr(convolution.find(',') + 1),
                       stoker::name_of(activation), layout_name(x), layout_name(y),
                       has_addend() ? ",addend=" : "", has_addend() ? layout_name(addend) : "");
}

bool fits_one_graph(const LayerForm& form) {
    return links_of(form.activation) && form.x.type == form.shape.type && form.y.type == form.shape.type &&
           is_aligned(form.x) && is_aligned(form.y) && is_aligned(form.addend);
}

DataType graph_bias_type(const LayerForm& form) {
    const bool is_precompiled = form.activation == Activation::linear || form.activation == Activation::relu;
    return is_precompiled ? form.shape.type : DataType::f32;
}

LayerGraph::LayerGraph(cudnnHandle_t handle, const LayerForm& form, size_t workspace_bytes)
    : handle_(handle), workspace_bytes_(workspace_bytes) {
    Descriptor graph = describe_graph(handle, describe_layer(form));
    if (graph.try_finalize() != CUDNN_STATUS_SUCCESS) return;
    for (const Descriptor& config : suggested_configs(graph, CUDNN_HEUR_MODE_A)) {
        const Notes notes(config);
        if (!notes.accurate(form.shape.type) || notes.has(CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC)) continue;
        (notes.compiles_at_run_time() ? compilable_ : precompiled_).push_back(config);
    }
}

std::vector<Engine> LayerGraph::precompiled_engines(size_t wanted) const {
    std::vector<Engine> engines;
    for (const Descriptor& config : precompiled_) {
        if (engines.size() == wanted) break;
        const std::optional<Engine> engine = plan_engine(handle_, config);
        if (engine && engine->workspace_bytes <= workspace_bytes_) engines.push_back(*engine);
    }
    return engines;
}

std::string LayerGraph::compile(size_t index) const {
    const std::optional<Engine> engine = plan_engine(handle_, compilable_[index]);
    if (!engine || engine->workspace_bytes > workspace_bytes_) return {};
    constexpr Descriptor::Name kText = CUDNN_ATTR_EXECUTION_PLAN_JSON_REPRESENTATION;
    const std::vector<char> text =
        engine->plan.values<char>(kText, CUDNN_TYPE_CHAR, engine->plan.count(kText, CUDNN_TYPE_CHAR));
    return {text.begin(), text.end()};
}

Engine load_engine(cudnnHandle_t handle, const std::string& plan) {
    Descriptor loaded(CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR);
    loaded
        .set(CUDNN_ATTR_EXECUTION_PLAN_JSON_REPRESENTATION, CUDNN_TYPE_CHAR,
             static_cast<int64_t>(plan.size()), plan.data())
        .set(CUDNN_ATTR_EXECUTION_PLAN_HANDLE, CUDNN_TYPE_HANDLE, handle);
    check(loaded.try_finalize(), "loading a compiled plan");
    return {loaded, "compiled",
            static_cast<size_t>(loaded.integer(CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE))};
}

Descriptor describe_operands(const LayerAddresses& addresses) {
    const int64_t ids[] = {kInputId, kKernelId, kBiasId, kOutputId, kAddendId};
    const void* const pointers[] = {addresses.x, addresses.kernel, addresses.bias, addresses.y,
                                    addresses.addend};
    const int64_t count = addresses.addend != nullptr ? 5 : 4;
    return Descriptor(CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR)
        .set(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, CUDNN_TYPE_INT64, count, ids)
        .set(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, CUDNN_TYPE_VOID_PTR, count, pointers)
        .set(CUDNN_ATTR_VARIANT_PACK_WORKSPACE, CUDNN_TYPE_VOID_PTR, addresses.workspace)
        .finalize();
}

}  // namespace stoker::cuda
