#include "backend/cuda/engines.h"

#include <fmt/core.h>

#include <algorithm>
#include <optional>

namespace stoker::cuda {
namespace {

constexpr int64_t kInputId = 'x', kKernelId = 'w', kOutputId = 'y';
/// It takes any shape, and is far slower than the others unless there are groups.
constexpr int64_t kGenericEngine = 0;
constexpr size_t kMostUnrepeatable = 2;

/// cuDNN takes dimensions in the order N, C, H, W; the strides make the layout NHWC.
Descriptor describe_tensor(int64_t id, DataType type, int64_t n, int64_t h, int64_t w, int64_t c,
                           int64_t stride = 0) {
    stride = std::max(stride, c);
    const cudnnDataType_t data_type = type == DataType::f32   ? CUDNN_DATA_FLOAT
                                      : type == DataType::f16 ? CUDNN_DATA_HALF
                                                              : CUDNN_DATA_BFLOAT16;
    return Descriptor(CUDNN_BACKEND_TENSOR_DESCRIPTOR)
        .set(CUDNN_ATTR_TENSOR_DATA_TYPE, CUDNN_TYPE_DATA_TYPE, data_type)
        .set(CUDNN_ATTR_TENSOR_UNIQUE_ID, {id})
        .set(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, {16})
        .set(CUDNN_ATTR_TENSOR_DIMENSIONS, {n, c, h, w})
        .set(CUDNN_ATTR_TENSOR_STRIDES, {h * w * stride, 1, w * stride, stride})
        .finalize();
}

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

Descriptor describe_operation(const ConvolutionShape& s, ConvolutionPass pass) {
    const PassNames& names = kPassNames[static_cast<int>(pass)];
    return Descriptor(names.operation)
        .set(names.input,
             describe_tensor(kInputId, s.type, s.images, s.height, s.width, s.channels, s.input_stride))
        .set(names.kernel,
             describe_tensor(kKernelId, s.type, s.filters, s.size, s.size, s.channels / s.groups))
        .set(names.output, describe_tensor(kOutputId, s.type, s.images, s.output_height(), s.output_width(),
                                           s.filters, s.output_stride))
        .set(names.window, describe_window(s))
        .set(names.alpha, CUDNN_TYPE_FLOAT, 1.F)
        .set(names.beta, CUDNN_TYPE_FLOAT, s.adds_input_delta ? 1.F : 0.F)
        .finalize();
}

std::vector<Descriptor> suggested_configs(const Descriptor& graph, cudnnBackendHeurMode_t mode) {
    Descriptor heuristics(CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR);
    heuristics.set(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, graph)
        .set(CUDNN_ATTR_ENGINEHEUR_MODE, CUDNN_TYPE_HEUR_MODE, mode);
    if (heuristics.try_finalize() != CUDNN_STATUS_SUCCESS) return {};
    return heuristics.descriptors(CUDNN_ATTR_ENGINEHEUR_RESULTS, CUDNN_BACKEND_ENGINECFG_DESCRIPTOR,
                                  heuristics.count(CUDNN_ATTR_ENGINEHEUR_RESULTS));
}

/// What cuDNN says about the engine of a config.
class Notes {
public:
    explicit Notes(const Descriptor& config)
        : engine_(config.descriptors(CUDNN_ATTR_ENGINECFG_ENGINE, CUDNN_BACKEND_ENGINE_DESCRIPTOR, 1).at(0)),
          numerical_(engine_.values<cudnnBackendNumericalNote_t>(
              CUDNN_ATTR_ENGINE_NUMERICAL_NOTE, CUDNN_TYPE_NUMERICAL_NOTE, CUDNN_NUMERICAL_NOTE_TYPE_COUNT)) {
    }

    int64_t number() const { return engine_.integer(CUDNN_ATTR_ENGINE_GLOBAL_INDEX); }
    bool has(cudnnBackendNumericalNote_t note) const { return std::ranges::count(numerical_, note) > 0; }

    /// On FP32 tensors, tensor cores mean TF32, which has FP16's ten bits. The transforms lose digits too.
    bool accurate(DataType type) const {
        return (type != DataType::f32 || !has(CUDNN_NUMERICAL_NOTE_TENSOR_CORE)) &&
               !has(CUDNN_NUMERICAL_NOTE_DOWN_CONVERT_INPUTS) &&
               !has(CUDNN_NUMERICAL_NOTE_REDUCED_PRECISION_REDUCTION) && !has(CUDNN_NUMERICAL_NOTE_FFT) &&
               !has(CUDNN_NUMERICAL_NOTE_WINOGRAD_TILE_6x6) && !has(CUDNN_NUMERICAL_NOTE_WINOGRAD_TILE_13x13);
    }

    /// Such an engine takes seconds for each shape.
    bool compiles_at_run_time() const {
        const auto behaviour = engine_.values<cudnnBackendBehaviorNote_t>(
            CUDNN_ATTR_ENGINE_BEHAVIOR_NOTE, CUDNN_TYPE_BEHAVIOR_NOTE, CUDNN_BEHAVIOR_NOTE_TYPE_COUNT);
        return std::ranges::count(behaviour, CUDNN_BEHAVIOR_NOTE_RUNTIME_COMPILATION) > 0;
    }

private:
    Descriptor engine_;
    std::vector<cudnnBackendNumericalNote_t> numerical_;
};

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

enum class Standard {
    choosy,   ///< Passes over engines that want much memory, and most whose sums vary from run to run.
    lenient,  ///< Passes over only the generic engine.
    any,
};

/// Collects engines from cuDNN's lists.
class Search {
public:
    Search(cudnnHandle_t handle, const ConvolutionShape& shape, size_t wanted)
        : handle_(handle), shape_(shape), wanted_(wanted) {}

    void look_through(const std::vector<Descriptor>& configs, Standard standard) {
        const bool choosy = standard == Standard::choosy;
        for (const Descriptor& config : configs) {
            if (complete()) return;
            const Notes notes(config);
            const bool tensor_cores = notes.has(CUDNN_NUMERICAL_NOTE_TENSOR_CORE);
            const bool repeatable = !notes.has(CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC);
            const bool extra = choosy && !repeatable;
            if (enough() && !tensor_cores) continue;
            if (!notes.accurate(shape_.type) || notes.compiles_at_run_time()) continue;
            if (extra && (shape_.type != DataType::f32 || extras_ == kMostUnrepeatable)) continue;
            if (standard != Standard::any && notes.number() == kGenericEngine && shape_.groups == 1) continue;

            Descriptor plan(CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR);
            plan.set(CUDNN_ATTR_EXECUTION_PLAN_HANDLE, CUDNN_TYPE_HANDLE, handle_)
                .set(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, config);
            if (plan.try_finalize() != CUDNN_STATUS_SUCCESS) continue;
            const size_t workspace = plan.integer(CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE);
            if (choosy && workspace > modest_workspace()) continue;
            found.push_back({plan, config_name(config, notes), workspace, tensor_cores, repeatable});
            extras_ += extra ? 1 : 0;
        }
    }

    bool lacks_tensor_cores() const {
        const bool depthwise = shape_.groups > 1 && shape_.groups == shape_.channels;
        return shape_.type != DataType::f32 && !depthwise &&
               std::ranges::none_of(found, &Engine::tensor_cores);
    }

    std::vector<Engine> found;

private:
    bool enough() const { return found.size() >= wanted_ + extras_; }
    bool complete() const { return enough() && !lacks_tensor_cores(); }

    /// Room for padded copies of all three tensors, and for split sums.
    size_t modest_workspace() const {
        return (size_t{64} << 20) + 2 * (shape_.input(nullptr).bytes() + shape_.output(nullptr).bytes()) +
               shape_.kernel_count() * sizeof(float);
    }

    cudnnHandle_t handle_;
    ConvolutionShape shape_;
    size_t wanted_;
    size_t extras_ = 0;
};

}  // namespace

std::vector<Engine> find_engines(cudnnHandle_t handle, const ConvolutionShape& shape, ConvolutionPass pass,
                                 size_t wanted) {
    Descriptor graph(CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR);
    graph.set(CUDNN_ATTR_OPERATIONGRAPH_OPS, describe_operation(shape, pass))
        .set(CUDNN_ATTR_OPERATIONGRAPH_HANDLE, CUDNN_TYPE_HANDLE, handle)
        .finalize();

    Search search(handle, shape, wanted);
    std::vector<Descriptor> refused;
    for (const cudnnBackendHeurMode_t mode : {CUDNN_HEUR_MODE_A, CUDNN_HEUR_MODE_FALLBACK}) {
        const std::vector<Descriptor> configs = suggested_configs(graph, mode);
        search.look_through(configs, Standard::choosy);
        if (search.found.empty()) search.look_through(configs, Standard::lenient);
        if (!search.found.empty()) return std::move(search.found);
        refused.insert(refused.end(), configs.begin(), configs.end());
    }
    search.look_through(refused, Standard::any);
    return std::move(search.found);
}

Descriptor describe_operands(const ConvolutionData& data) {
    void* const pointers[] = {data.input, data.kernel, data.output};
    Descriptor operands(CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR);
    operands.set(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, {kInputId, kKernelId, kOutputId})
        .set(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, CUDNN_TYPE_VOID_PTR, 3, pointers)
        .set(CUDNN_ATTR_VARIANT_PACK_WORKSPACE, CUDNN_TYPE_VOID_PTR, data.workspace)
        .finalize();
    return operands;
}

cudnnStatus_t execute(cudnnHandle_t handle, const Engine& engine, const Descriptor& operands) {
    return cudnn().execute(handle, engine.plan.get(), operands.get());
}

std::string name_of(const ConvolutionShape& s, ConvolutionPass pass) {
    constexpr const char* kPasses[] = {"forward", "backward_input", "backward_kernel"};
    std::string name =
        fmt::format("{},{},input={}x{}x{}x{},filters={},size={},stride={}x{},pad={},dilation={},groups={}",
                    kPasses[static_cast<int>(pass)], stoker::name_of(s.type), s.images, s.height, s.width,
                    s.channels, s.filters, s.size, s.stride_y, s.stride_x, s.padding, s.dilation, s.groups);
    if (s.input_stride + s.output_stride > 0)
        name += fmt::format(",slices={}x{}", s.input_stride, s.output_stride);
    return s.adds_input_delta ? name + ",adds" : name;
}

}  // namespace stoker::cuda
