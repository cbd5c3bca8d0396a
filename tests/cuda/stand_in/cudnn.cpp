#include <algorithm>
#include <cstring>
#include <deque>
#include <map>
#include <set>

#include "cuda/stand_in/convolution.h"
#include "cuda/stand_in/machine.h"
#include "stoker/base/error.h"
#include "stoker/base/modules.h"

// The real cuDNN checks every descriptor and makes every plan, for a device that a file describes: where
// the back end names its handle, we name that device. We also note each attribute on its way in, to be
// able to run the plan ourselves. Only a plan that cuDNN would have to compile is imitated as a whole, as
// that takes seconds and ends in the driver.

struct cudnnContext {
    cudnnBackendDescriptor_t device = nullptr;
    cudaStream_t stream = nullptr;
};

namespace stoker::stand_in {
namespace {

using Handle = cudnnBackendDescriptor_t;
using Name = cudnnBackendAttributeName_t;

void* real_symbol(const char* name) {
    return load_module_function(STOKER_CUDNN_LIBRARY, name);
}

template <typename Function>
Function* real_function(const char* name) {
    return reinterpret_cast<Function*>(real_symbol(name));
}

/// Each use looks its function up once.
#define REAL(function)                                                          \
    [] {                                                                        \
        static const auto found = real_function<decltype(function)>(#function); \
        return found;                                                           \
    }()

struct Noted {
    cudnnBackendDescriptorType_t type;
    std::map<Name, std::string> attributes;
    Handle source = nullptr;  ///< The descriptor that it was read from.
    std::set<Name> links{};   ///< The attributes that hold descriptors.
    Handle graph = nullptr;   ///< Of an imitated plan.
};
std::map<Handle, Noted> noted;

template <typename T>
std::vector<T> values(Handle descriptor, int name) {
    const std::string& bytes = noted.at(descriptor).attributes.at(static_cast<Name>(name));
    // NOLINTNEXTLINE(bugprone-sizeof-expression): a handle is a pointer
    std::vector<T> result(bytes.size() / sizeof(T));
    std::memcpy(result.data(), bytes.data(), bytes.size());
    return result;
}

template <typename T = Handle>
T value(Handle descriptor, int name) {
    return values<T>(descriptor, name).at(0);
}

template <typename T>
T value_or(Handle descriptor, Name name, T absent) {
    return noted.at(descriptor).attributes.contains(name) ? value<T>(descriptor, name) : absent;
}

/// The graphs of imitated plans, by the text that stands for them. Like files, they outlast a machine.
std::map<std::string, Handle> compiled_graphs;

std::string text_of_plan(Handle graph) {
    return fmt::format("{{\"stand-in\": \"{}\"}}", static_cast<void*>(graph));
}

/// Our notes on a descriptor and on all that it holds, under names that are never destroyed.
Handle lasting_copy(Handle descriptor) {
    static std::deque<char> names;
    Noted copy = noted.at(descriptor);
    for (const Name link : copy.links) {
        std::vector<Handle> held = values<Handle>(descriptor, link);
        for (Handle& one : held) one = lasting_copy(one);
        std::memcpy(copy.attributes[link].data(), held.data(), copy.attributes[link].size());
    }
    const auto name = reinterpret_cast<Handle>(&names.emplace_back());
    noted[name] = std::move(copy);
    return name;
}

cudnnStatus_t create_descriptor(cudnnBackendDescriptorType_t type, Handle* descriptor) {
    const std::lock_guard lock(machine_lock());
    const cudnnStatus_t status = REAL(cudnnBackendCreateDescriptor)(type, descriptor);
    noted[*descriptor] = {type};
    machine().counts.convolutions_planned += type == CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR ? 1 : 0;
    ++machine().live_handles;
    return status;
}

cudnnStatus_t destroy_descriptor(Handle descriptor) {
    const std::lock_guard lock(machine_lock());
    noted.erase(descriptor);
    --machine().live_handles;
    return REAL(cudnnBackendDestroyDescriptor)(descriptor);
}

cudnnStatus_t set_attribute(Handle descriptor, Name name, cudnnBackendAttributeType_t type, int64_t count,
                            const void* elements) {
    const std::lock_guard lock(machine_lock());
    const bool wide = type == CUDNN_TYPE_INT64 || type == CUDNN_TYPE_VOID_PTR || type == CUDNN_TYPE_HANDLE ||
                      type == CUDNN_TYPE_BACKEND_DESCRIPTOR;
    const bool narrow = type == CUDNN_TYPE_CHAR || type == CUDNN_TYPE_BOOLEAN;
    Noted& notes = noted.at(descriptor);
    notes.attributes[name].assign(static_cast<const char*>(elements), count * (wide ? 8 : narrow ? 1 : 4));
    if (type == CUDNN_TYPE_BACKEND_DESCRIPTOR) notes.links.insert(name);
    if (name == CUDNN_ATTR_EXECUTION_PLAN_JSON_REPRESENTATION) return CUDNN_STATUS_SUCCESS;

    const auto set = REAL(cudnnBackendSetAttribute);
    const auto name_device = [&](Name attribute, cudnnHandle_t handle) {
        return set(descriptor, attribute, CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, &handle->device);
    };
    if (name == CUDNN_ATTR_OPERATIONGRAPH_HANDLE) return CUDNN_STATUS_SUCCESS;
    if (name == CUDNN_ATTR_EXECUTION_PLAN_HANDLE)
        return name_device(CUDNN_ATTR_EXECUTION_PLAN_DEVICEPROP, value<cudnnHandle_t>(descriptor, name));
    if (name == CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH) {
        name_device(CUDNN_ATTR_ENGINEHEUR_DEVICEPROP,
                    value<cudnnHandle_t>(value(descriptor, name), CUDNN_ATTR_OPERATIONGRAPH_HANDLE));
    }
    return set(descriptor, name, type, count, elements);
}

cudnnStatus_t get_attribute(Handle descriptor, Name name, cudnnBackendAttributeType_t type, int64_t room,
                            int64_t* count, void* elements) {
    const std::lock_guard lock(machine_lock());
    if (Handle graph = noted.at(descriptor).graph) {
        const std::string text = text_of_plan(graph);
        *count = type == CUDNN_TYPE_CHAR ? std::ssize(text) : 1;
        if (type == CUDNN_TYPE_CHAR) text.copy(static_cast<char*>(elements), room);
        if (name == CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE) *static_cast<int64_t*>(elements) = 0;
        return CUDNN_STATUS_SUCCESS;
    }
    for (int64_t i = 0; name == CUDNN_ATTR_ENGINEHEUR_RESULTS && i < room; ++i)
        noted.at(static_cast<Handle*>(elements)[i]).source = descriptor;
    return REAL(cudnnBackendGetAttribute)(descriptor, name, type, room, count, elements);
}

cudnnStatus_t create_handle(cudnnHandle_t* handle) {
    const std::lock_guard lock(machine_lock());
    // cuDNN lists the engines that it compiles only if some driver is loaded, and the toolkit's stub will do.
    if (settings().lists_compiled_engines) load_module_function(STOKER_DRIVER_STUB, "cuInit");
    const int capability = std::max(settings().cards[current_device()].capability, 75);
    const std::string json =
        read_file(test::source_path(fmt::format("tests/cuda/devices/sm{}.json", capability)));
    *handle = new cudnnContext;
    Handle& device = (*handle)->device;
    create_descriptor(CUDNN_BACKEND_DEVICEPROP_DESCRIPTOR, &device);
    REAL(cudnnBackendSetAttribute)
    (device, CUDNN_ATTR_DEVICEPROP_JSON_REPRESENTATION, CUDNN_TYPE_CHAR, static_cast<int64_t>(json.size()),
     json.data());
    return REAL(cudnnBackendFinalize)(device);
}

cudnnStatus_t destroy_handle(cudnnHandle_t handle) {
    const std::unique_ptr<cudnnContext> owned(handle);
    return destroy_descriptor(handle->device);
}

cudnnStatus_t set_stream(cudnnHandle_t handle, cudaStream_t stream) {
    handle->stream = stream;
    return CUDNN_STATUS_SUCCESS;
}

int64_t real_integer(Handle descriptor, Name name) {
    int64_t result = 0, count = 0;
    REAL(cudnnBackendGetAttribute)(descriptor, name, CUDNN_TYPE_INT64, 1, &count, &result);
    return result;
}

/// Calls `read` with the engine of a config.
template <typename Reader>
auto read_engine(Handle config, const Reader& read) {
    Handle engine = nullptr;
    int64_t count = 0;
    create_descriptor(CUDNN_BACKEND_ENGINE_DESCRIPTOR, &engine);
    get_attribute(config, CUDNN_ATTR_ENGINECFG_ENGINE, CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, &count, &engine);
    const auto result = read(engine);
    destroy_descriptor(engine);
    return result;
}

int64_t engine_number(Handle config) {
    return read_engine(config,
                       [](Handle engine) { return real_integer(engine, CUDNN_ATTR_ENGINE_GLOBAL_INDEX); });
}

bool needs_compiling(Handle config) {
    return read_engine(config, [](Handle engine) {
        cudnnBackendBehaviorNote_t notes[CUDNN_BEHAVIOR_NOTE_TYPE_COUNT];
        int64_t count = 0;
        get_attribute(engine, CUDNN_ATTR_ENGINE_BEHAVIOR_NOTE, CUDNN_TYPE_BEHAVIOR_NOTE, std::ssize(notes),
                      &count, notes);
        return std::count(notes, notes + count, CUDNN_BEHAVIOR_NOTE_RUNTIME_COMPILATION) > 0;
    });
}

Handle graph_of(Handle config) {
    return value(noted.at(config).source, CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH);
}

cudnnStatus_t finalize(Handle descriptor) {
    const std::lock_guard lock(machine_lock());
    Noted& notes = noted.at(descriptor);
    if (const auto text = notes.attributes.find(CUDNN_ATTR_EXECUTION_PLAN_JSON_REPRESENTATION);
        text != notes.attributes.end()) {
        notes.graph = compiled_graphs[text->second];
        return notes.graph != nullptr ? CUDNN_STATUS_SUCCESS : CUDNN_STATUS_BAD_PARAM;
    }
    Handle config = value_or<Handle>(descriptor, CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, nullptr);
    if (config == nullptr || !needs_compiling(config)) return REAL(cudnnBackendFinalize)(descriptor);
    ++machine().counts.engines_compiled;
    notes.graph = lasting_copy(graph_of(config));
    compiled_graphs[text_of_plan(notes.graph)] = notes.graph;
    return CUDNN_STATUS_SUCCESS;
}

void check_operand(const void* data, size_t bytes, int64_t alignment) {
    if (classify(data, bytes) != Memory::device)
        fault(cudaErrorIllegalAddress, "a convolution's tensor or workspace leaves its buffer");
    if (reinterpret_cast<uintptr_t>(data) % alignment != 0)
        fault(cudaErrorMisalignedAddress, "a convolution's tensor or workspace is not aligned as declared");
}

DescribedTensor read_tensor(Handle tensor, Handle operands) {
    DescribedTensor result{value<cudnnDataType_t>(tensor, CUDNN_ATTR_TENSOR_DATA_TYPE),
                           values<int64_t>(tensor, CUDNN_ATTR_TENSOR_DIMENSIONS),
                           values<int64_t>(tensor, CUDNN_ATTR_TENSOR_STRIDES), nullptr,
                           value<int64_t>(tensor, CUDNN_ATTR_TENSOR_UNIQUE_ID)};
    if (value_or<char>(tensor, CUDNN_ATTR_TENSOR_IS_VIRTUAL, 0) != 0) return result;
    const auto ids = values<int64_t>(operands, CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS);
    if (const std::vector<int64_t>& size = result.sizes; settings().ignores_strides)
        result.strides = {size[1] * size[2] * size[3], 1, size[1] * size[3], size[1]};
    result.data = values<void*>(operands, CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS)
                      .at(std::ranges::find(ids, result.id) - ids.begin());
    check_operand(result.data, result.bytes(), value<int64_t>(tensor, CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT));
    return result;
}

DescribedPointwise read_pointwise(Handle operation, Handle operands) {
    Handle function = value(operation, CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR);
    Handle other = value_or<Handle>(operation, CUDNN_ATTR_OPERATION_POINTWISE_BDESC, nullptr);
    return {value<cudnnPointwiseMode_t>(function, CUDNN_ATTR_POINTWISE_MODE),
            value_or(function, CUDNN_ATTR_POINTWISE_RELU_LOWER_CLIP_SLOPE, 0.F),
            value_or(function, CUDNN_ATTR_POINTWISE_RELU_UPPER_CLIP, INFINITY),
            read_tensor(value(operation, CUDNN_ATTR_OPERATION_POINTWISE_XDESC), operands),
            other != nullptr ? read_tensor(other, operands) : DescribedTensor(),
            read_tensor(value(operation, CUDNN_ATTR_OPERATION_POINTWISE_YDESC), operands)};
}

DescribedConvolution read_convolution(Handle operation, Handle operands) {
    const auto type = noted.at(operation).type;
    const bool forward = type == CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR;
    const bool to_input = type == CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR;
#define NAME(in_forward, in_data, in_filter)                            \
    (forward    ? CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_##in_forward \
     : to_input ? CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_##in_data   \
                : CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_##in_filter)
    Handle window = value(operation, NAME(CONV_DESC, CONV_DESC, CONV_DESC));
    return {.pass = static_cast<ConvolutionPass>(forward    ? 0
                                                 : to_input ? 1
                                                            : 2),
            .x = read_tensor(value(operation, NAME(X, DX, X)), operands),
            .w = read_tensor(value(operation, NAME(W, W, DW)), operands),
            .y = read_tensor(value(operation, NAME(Y, DY, DY)), operands),
            .strides = values<int64_t>(window, CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES),
            .paddings = values<int64_t>(window, CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS),
            .dilations = values<int64_t>(window, CUDNN_ATTR_CONVOLUTION_DILATIONS),
            .flipped =
                value<cudnnConvolutionMode_t>(window, CUDNN_ATTR_CONVOLUTION_CONV_MODE) == CUDNN_CONVOLUTION,
            .alpha = value<float>(operation, NAME(ALPHA, ALPHA, ALPHA)),
            .beta = value<float>(operation, NAME(BETA, BETA, BETA))};
}

/// Timing runs one convolution many times over. Computing it once is enough.
bool repeats_last_operation(Handle operation, const DescribedConvolution& c) {
    using Run = std::tuple<uint64_t, Handle, void*, void*, void*>;
    static Run expected;
    const uint64_t now = machine().operations_run;
    const Run previous = std::exchange(expected, {now + 1, operation, c.x.data, c.w.data, c.y.data});
    return c.beta == 0 && previous == Run{now, operation, c.x.data, c.w.data, c.y.data};
}

cudnnStatus_t execute(cudnnHandle_t handle, Handle plan, Handle operands) {
    const std::lock_guard lock(machine_lock());
    if (settings().convolutions_spoil_captures)
        library_call([] { return uncapturable_call([] { return cudaSuccess; }); });
    Handle config = value_or<Handle>(plan, CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, nullptr);
    Handle imitated = noted.at(plan).graph;
    const auto operations =
        values<Handle>(imitated != nullptr ? imitated : graph_of(config), CUDNN_ATTR_OPERATIONGRAPH_OPS);
    Handle operation = operations[0];
    const DescribedConvolution convolution = read_convolution(operation, operands);
    std::vector<DescribedPointwise> after;
    for (size_t i = 1; i < operations.size(); ++i) after.push_back(read_pointwise(operations[i], operands));
    void* workspace = value<void*>(operands, CUDNN_ATTR_VARIANT_PACK_WORKSPACE);
    const size_t workspace_bytes =
        imitated != nullptr ? 0 : real_integer(plan, CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE);
    if (workspace_bytes > 0) check_operand(workspace, workspace_bytes, 128);

    const auto work = [=, engine = imitated != nullptr ? kCompiledEngine : engine_number(config)] {
        machine().clock += engine_milliseconds(engine);
        machine().engines_run.push_back(engine);
        DescribedConvolution distorted = convolution;
        distorted.alpha *= machine().overflowing ? 1e30F : settings().distortion;
        if (!after.empty()) distorted.alpha *= settings().fused_distortion;
        if (!after.empty() || !repeats_last_operation(operation, convolution)) convolve(distorted, after);
        if (workspace_bytes > 0) std::memset(workspace, 0xff, workspace_bytes);
    };
    const cudaError_t status = library_call([&] { return queue_launch(handle->stream, work); });
    return status == cudaSuccess ? CUDNN_STATUS_SUCCESS : CUDNN_STATUS_EXECUTION_FAILED_CUDART;
}

}  // namespace

void* cudnn_symbol(const std::string& name) {
    if (name == "cudnnCreate") return reinterpret_cast<void*>(create_handle);
    if (name == "cudnnDestroy") return reinterpret_cast<void*>(destroy_handle);
    if (name == "cudnnSetStream") return reinterpret_cast<void*>(set_stream);
    if (name == "cudnnBackendCreateDescriptor") return reinterpret_cast<void*>(create_descriptor);
    if (name == "cudnnBackendDestroyDescriptor") return reinterpret_cast<void*>(destroy_descriptor);
    if (name == "cudnnBackendSetAttribute") return reinterpret_cast<void*>(set_attribute);
    if (name == "cudnnBackendGetAttribute") return reinterpret_cast<void*>(get_attribute);
    if (name == "cudnnBackendFinalize") return reinterpret_cast<void*>(finalize);
    if (name == "cudnnBackendExecute") return reinterpret_cast<void*>(execute);
    return real_symbol(name.c_str());
}

float engine_milliseconds(int64_t engine) {
    if (settings().engine_milliseconds) return settings().engine_milliseconds(engine);
    return static_cast<float>(1 + engine * 37 % 101);
}

std::vector<int64_t> take_engines_run() {
    const std::lock_guard lock(machine_lock());
    return std::exchange(machine().engines_run, {});
}

}  // namespace stoker::stand_in
