#include "cli/device_flags.h"

#include "stoker/backend/devices.h"
#include "stoker/base/console.h"
#include "stoker/base/text.h"

namespace stoker {
namespace {

constexpr int kMostGpus = 1024;

}  // namespace

DeviceFlags::DeviceFlags(Command& command) {
    command.choice("device", device_, {"auto", "cpu", "cuda"}, "Where to compute");
    command.choice("precision", precision_, {"auto", "fp32", "bf16", "fp16"},
                   "The type to compute in; weights are stored in fp32");
    command.option("threads", threads_, {1, 1024},
                   "CPU compute threads (default: the cores that this process may use)");
    command.option("i", index_, {-1, kMostGpus}, "The GPU to use; -1 is the CPU");
    command.option("gpus", gpus_, "N", "The same as -i");
    command.flag("nogpu", no_gpu_, "The same as -device cpu");
    command.flag("no_cuda_graph", no_graph_, "Launch each kernel by itself, not as a recorded graph");
}

std::optional<int> DeviceFlags::gpu_index() const {
    if (gpus_.empty()) return index_;
    const double index = parse_number(gpus_).value_or(-1);
    if (index < 0 || index > kMostGpus || index != std::floor(index)) {
        throw UsageError(fmt::format(
            "-gpus {}: this version computes on one GPU. Give one number, such as -gpus 0.", gpus_));
    }
    return static_cast<int>(index);
}

std::unique_ptr<Backend> DeviceFlags::open_backend() const {
    const std::optional<int> index = gpu_index();
    const bool wants_cpu = device_ == "cpu" || no_gpu_ || index == -1;
    if (wants_cpu && device_ == "cuda") throw UsageError("-device cuda contradicts -nogpu and -i -1");
    if (!wants_cpu) {
        const std::string obstacle = why_no_cuda();
        if (obstacle.empty()) return make_cuda_backend({.device = index, .use_graphs = !no_graph_});
        if (device_ == "cuda" || index) fail("a GPU was asked for, but none can be used: {}", obstacle);
        print_note("Using the CPU: {}", obstacle);
    }
    return make_cpu_backend({.threads = threads()});
}

DataType DeviceFlags::chosen_type(const Backend& backend, DataType automatic) const {
    for (const DataType type : {DataType::f32, DataType::bf16, DataType::f16}) {
        if (precision_ != name_of(type)) continue;
        if (const std::string obstacle = backend.why_not(type); !obstacle.empty())
            fail("-precision {}: {}", precision_, obstacle);
        if (type != DataType::f32 && backend.info().fastest_type == DataType::f32) {
            print_note("This device has no fast {} arithmetic: it will save memory, but not time",
                       precision_);
        }
        return type;
    }
    return automatic;
}

DataType DeviceFlags::training_type(const Backend& backend) const {
    return chosen_type(backend, backend.info().fastest_type);
}

std::vector<DataType> DeviceFlags::all_chosen_types(const Backend& backend) const {
    if (precision_ != "auto") return {training_type(backend)};
    std::vector<DataType> types = {DataType::f32, DataType::f16, DataType::bf16};
    std::erase_if(types, [&](DataType type) { return !backend.why_not(type).empty(); });
    return types;
}

DataType DeviceFlags::inference_type(const Backend& backend) const {
    return chosen_type(backend, DataType::f32);
}

}  // namespace stoker
