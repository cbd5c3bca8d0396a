#include "backend/cuda/descriptions.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

namespace stoker::cuda {
namespace {

Descriptor describe_window(const ConvolutionShape& shape) {
    return Descriptor(CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR)
        .set(CUDNN_ATTR_CONVOLUTION_COMP_TYPE, CUDNN_TYPE_DATA_TYPE, CUDNN_DATA_FLOAT)
        .set(CUDNN_ATTR_CONVOLUTION_CONV_MODE, CUDNN_TYPE_CONVOLUTION_MODE, CUDNN_CROSS_CORRELATION)
        .set(CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS, {2})
        .set(CUDNN_ATTR_CONVOLUTION_DILATIONS, {shape.dilation, shape.dilation})
        .set(CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, {shape.stride_y, shape.stride_x})
        .set(CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, {shape.padding, shape.padding})
        .set(CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, {shape.padding, shape.padding})
        .finalize();
}

/// Each pass has names of its own for the same six things.
struct PassNames {
    cudnnBackendDescriptorType_t operation;
    Descriptor::Name input, kernel, output, window, alpha, beta;
};

constexpr PassNames kPassNames[] = {
    {CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_X,
     CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_W, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_Y,
     CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_CONV_DESC, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_ALPHA,
     CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_BETA},
    {CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DX, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_W,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DY, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_CONV_DESC,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_ALPHA, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_BETA},
    {CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_X, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DW,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DY, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_CONV_DESC,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_ALPHA, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_BETA}};

std::string config_name(const Descriptor& config, const Notes& notes) {
    std::vector<std::pair<int, int64_t>> settings;
    for (const Descriptor& knob :
         config.descriptors(CUDNN_ATTR_ENGINECFG_KNOB_CHOICES, CUDNN_BACKEND_KNOB_CHOICE_DESCRIPTOR,
                            CUDNN_KNOB_TYPE_COUNTS)) {
        settings.emplace_back(
            knob.values<cudnnBackendKnobType_t>(CUDNN_ATTR_KNOB_CHOICE_KNOB_TYPE, CUDNN_TYPE_KNOB_TYPE, 1)
                .at(0),
            knob.integer(CUDNN_ATTR_KNOB_CHOICE_KNOB_VALUE));
    }
    std::ranges::sort(settings);
    std::string name = fmt::format("engine{}", notes.number());
    for (const auto& [knob, value] : settings) name += fmt::format(",{}={}", knob, value);
    return name;
}

}  // namespace

// cuDNN takes dimensions in the order N, C, H, W; the strides make the layout NHWC.
Descriptor describe_tensor(int64_t id, const Tensor& layout, bool is_virtual) {
    const cudnnDataType_t data_type = layout.type == DataType::f32   ? CUDNN_DATA_FLOAT
                                      : layout.type == DataType::f16 ? CUDNN_DATA_HALF
                                                                     : CUDNN_DATA_BFLOAT16;
    const int64_t row = int64_t{layout.width} * layout.stride;
    return Descriptor(CUDNN_BACKEND_TENSOR_DESCRIPTOR)
        .set(CUDNN_ATTR_TENSOR_DATA_TYPE, CUDNN_TYPE_DATA_TYPE, data_type)
        .set(CUDNN_ATTR_TENSOR_UNIQUE_ID, {id})
        .set(CUDNN_ATTR_TENSOR_IS_VIRTUAL, CUDNN_TYPE_BOOLEAN, is_virtual)
        .set(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, {kTensorAlignment})
        .set(CUDNN_ATTR_TENSOR_DIMENSIONS, {layout.images, layout.channels, layout.height, layout.width})
        .set(CUDNN_ATTR_TENSOR_STRIDES, {layout.height * row, 1, row, layout.stride})
        .finalize();
}

Descriptor describe_convolution(const ConvolutionShape& shape, ConvolutionPass pass, const Descriptor& input,
                                const Descriptor& output) {
    const PassNames& names = kPassNames[static_cast<int>(pass)];
    const Tensor kernel = dense_tensor(nullptr, shape.type, shape.filters, shape.size, shape.size,
                                       shape.channels / shape.groups);
    return Descriptor(names.operation)
        .set(names.input, input)
        .set(names.kernel, describe_tensor(kKernelId, kernel))
        .set(names.output, output)
        .set(names.window, describe_window(shape))
        .set(names.alpha, CUDNN_TYPE_FLOAT, 1.F)
        .set(names.beta, CUDNN_TYPE_FLOAT, shape.adds_input_delta ? 1.F : 0.F)
        .finalize();
}

Descriptor describe_graph(cudnnHandle_t handle, const std::vector<Descriptor>& operations) {
    Descriptor graph(CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR);
    std::vector<cudnnBackendDescriptor_t> handles;
    for (const Descriptor& operation : operations) {
        graph.keep_alive(operation);
        handles.push_back(operation.get());
    }
    return graph
        .set(CUDNN_ATTR_OPERATIONGRAPH_OPS, CUDNN_TYPE_BACKEND_DESCRIPTOR, std::ssize(handles),
             handles.data())
        .set(CUDNN_ATTR_OPERATIONGRAPH_HANDLE, CUDNN_TYPE_HANDLE, handle);
}

std::vector<Descriptor> suggested_configs(const Descriptor& graph, cudnnBackendHeurMode_t mode) {
    Descriptor heuristics(CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR);
    heuristics.set(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, graph)
        .set(CUDNN_ATTR_ENGINEHEUR_MODE, CUDNN_TYPE_HEUR_MODE, mode);
    if (heuristics.try_finalize() != CUDNN_STATUS_SUCCESS) return {};
    return heuristics.descriptors(CUDNN_ATTR_ENGINEHEUR_RESULTS, CUDNN_BACKEND_ENGINECFG_DESCRIPTOR,
                                  heuristics.count(CUDNN_ATTR_ENGINEHEUR_RESULTS));
}

Notes::Notes(const Descriptor& config)
    : engine_(config.descriptors(CUDNN_ATTR_ENGINECFG_ENGINE, CUDNN_BACKEND_ENGINE_DESCRIPTOR, 1).at(0)),
      numerical_(engine_.values<cudnnBackendNumericalNote_t>(
          CUDNN_ATTR_ENGINE_NUMERICAL_NOTE, CUDNN_TYPE_NUMERICAL_NOTE, CUDNN_NUMERICAL_NOTE_TYPE_COUNT)) {}

bool Notes::has(cudnnBackendNumericalNote_t note) const {
    return std::ranges::count(numerical_, note) > 0;
}

// On FP32 tensors, tensor cores mean TF32, which has FP16's ten bits. The transforms lose digits too.
bool Notes::accurate(DataType type) const {
    return (type != DataType::f32 || !has(CUDNN_NUMERICAL_NOTE_TENSOR_CORE)) &&
           !has(CUDNN_NUMERICAL_NOTE_DOWN_CONVERT_INPUTS) &&
           !has(CUDNN_NUMERICAL_NOTE_REDUCED_PRECISION_REDUCTION) && !has(CUDNN_NUMERICAL_NOTE_FFT) &&
           !has(CUDNN_NUMERICAL_NOTE_WINOGRAD_TILE_6x6) && !has(CUDNN_NUMERICAL_NOTE_WINOGRAD_TILE_13x13);
}

bool Notes::compiles_at_run_time() const {
    const auto behaviour = engine_.values<cudnnBackendBehaviorNote_t>(
        CUDNN_ATTR_ENGINE_BEHAVIOR_NOTE, CUDNN_TYPE_BEHAVIOR_NOTE, CUDNN_BEHAVIOR_NOTE_TYPE_COUNT);
    return std::ranges::count(behaviour, CUDNN_BEHAVIOR_NOTE_RUNTIME_COMPILATION) > 0;
}

std::optional<Engine> plan_engine(cudnnHandle_t handle, const Descriptor& config) {
    Descriptor plan(CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR);
    plan.set(CUDNN_ATTR_EXECUTION_PLAN_HANDLE, CUDNN_TYPE_HANDLE, handle)
        .set(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, config);
    if (plan.try_finalize() != CUDNN_STATUS_SUCCESS) return std::nullopt;
    const Notes notes(config);
    return Engine{plan, config_name(config, notes),
                  static_cast<size_t>(plan.integer(CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE)),
                  notes.has(CUDNN_NUMERICAL_NOTE_TENSOR_CORE),
                  !notes.has(CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC)};
}

}  // namespace stoker::cuda
