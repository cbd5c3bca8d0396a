#include "backend/cuda/engines.h"

#include <fmt/core.h>

#include <algorithm>
#include <optional>

#include "backend/cuda/descriptions.h"

namespace stoker::cuda {
namespace {

/// It takes any shape, and is far slower than the others unless there are groups.
constexpr int64_t kGenericEngine = 0;
constexpr size_t kMostUnrepeatable = 2;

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

            std::optional<Engine> engine = plan_engine(handle_, config);
            if (!engine || (choosy && engine->workspace_bytes > modest_workspace())) continue;
            found.push_back(std::move(*engine));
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
    Tensor x = shape.input(nullptr);
    const Tensor y = shape.output(nullptr);
    x.stride = std::max(x.stride, shape.input_stride);
    Descriptor graph = describe_graph(handle, {describe_convolution(shape, pass, describe_tensor(kInputId, x),
                                                                    describe_tensor(kOutputId, y))});
    graph.finalize();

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
    if (s.input_stride > 0) name += fmt::format(",slice_of={}", s.input_stride);
    return s.adds_input_delta ? name + ",adds" : name;
}

}  // namespace stoker::cuda
