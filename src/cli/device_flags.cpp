#include "cli/device_flags.h"

#include <algorithm>
#include <mutex>

#include "stoker/backend/devices.h"
#include "stoker/base/console.h"
#include "stoker/base/text.h"

namespace stoker {
namespace {

constexpr int kMostGpus = 1024;
constexpr bool kHasCuda = STOKER_HAS_GPU != 0;

}  // namespace

DeviceFlags::DeviceFlags(Command& command) : command_(command) {
    command.choice("device", device_, {"auto", "cpu", "cuda"}, "Where to compute");
    command.choice("precision", precision_, {"auto", "fp32", "bf16", "fp16", "int8"},
                   "The type to compute in; weights are stored in fp32, and int8 is for detecting");
    command.flag("quantized", quantized_, "The same as -precision int8");
    command.option("threads", threads_, {1, 1024},
                   "CPU compute threads (default: the cores that this process may use)");
    command.option("i", index_, {-1, kMostGpus}, "The GPU to use; -1 is the CPU");
    command.option("gpus", gpus_, "0,1|all", "The GPUs to use; only train and bench use more than the first");
    command.flag("nogpu", no_gpu_, "The same as -device cpu");
    command.flag("no_cuda_graph", no_graph_, "Launch each kernel by itself, not as a recorded graph");
    command.choice("fast_paths", fast_paths_, {"auto", "on", "off"},
                   "A GPU's fast paths: those that win on this card, all that are right, or none");
}

FastPathUse DeviceFlags::fast_paths() const {
    if (fast_paths_ == "auto") return FastPathUse::automatic;
    return fast_paths_ == "on" ? FastPathUse::on : FastPathUse::off;
}

std::vector<int> DeviceFlags::named_gpus() const {
    if (gpus_.empty()) return index_ >= 0 ? std::vector{index_.value_or(0)} : std::vector<int>();
    if (lower_case(gpus_) == "all") return usable_gpus();
    std::vector<int> ids;
    for (const std::string_view item : split(gpus_, ',')) {
        const double id = parse_number(trim(item)).value_or(-1);
        if (id < 0 || id > kMostGpus || id != std::floor(id)) {
            throw UsageError(fmt::format(
                "-gpus {}: '{}' is no GPU's number. Write -gpus 0,1 without spaces, or -gpus all.", gpus_,
                item));
        }
        if (std::ranges::find(ids, id) != ids.end())
            throw UsageError(
                fmt::format("-gpus {}: GPU {} is named twice, and can hold only one replica", gpus_, id));
        ids.push_back(static_cast<int>(id));
    }
    return ids;
}

DeviceOptions DeviceFlags::options() const {
    const bool wants_cpu = device_ == "cpu" || no_gpu_ || (index_ == -1 && gpus_.empty());
    if (wants_cpu && device_ == "cuda") throw UsageError("-device cuda contradicts -nogpu and -i -1");
    if (wants_cpu) return {.kind = DeviceKind::cpu, .threads = threads()};
    // Darknet's build without CUDA takes -i too, and scripts that run on both count on that.
    if (!kHasCuda && index_ && gpus_.empty() && device_ == "auto") {
        static std::once_flag warned;
        std::call_once(warned, [&] {
            print_warning("-i {} is passed over, and the CPU is used: {}", index_.value_or(0), why_no_cuda());
        });
        return {.kind = DeviceKind::cpu, .threads = threads()};
    }
    const std::vector<int> ids = named_gpus();
    return {.kind = device_ == "cuda" || !gpus_.empty() ? DeviceKind::cuda : DeviceKind::automatic,
            .gpu = ids.empty() ? std::nullopt : std::optional(ids[0]),
            .threads = threads(),
            .use_graphs = !no_graph_,
            .fast_paths = fast_paths(),
            .verbose = command_.verbose()};
}

std::unique_ptr<Backend> DeviceFlags::open_gpu(std::optional<int> id) const {
    return make_cuda_backend({id, !no_graph_, fast_paths(), command_.verbose()});
}

std::optional<DataType> DeviceFlags::precision() const {
    for (const DataType type : {DataType::f32, DataType::bf16, DataType::f16}) {
        if (precision_ == name_of(type)) return type;
    }
    return std::nullopt;
}

bool DeviceFlags::int8() const {
    if (quantized_ && precision()) throw UsageError("-quantized contradicts -precision " + precision_);
    return quantized_ || precision_ == "int8";
}

DataType DeviceFlags::training_type(const Backend& backend) const {
    if (int8()) {
        throw UsageError(
            "INT8 is only for detecting with trained weights. Leave out -quantized or -precision int8 here, "
            "and "
            "run `darknet detector calibrate` after training.");
    }
    const std::optional<DataType> chosen = precision();
    if (chosen) check_precision(backend, *chosen);
    return chosen.value_or(backend.info().fastest_type);
}

std::vector<DataType> DeviceFlags::all_chosen_types(const Backend& backend) const {
    if (int8()) return {};
    if (precision_ != "auto") return {training_type(backend)};
    std::vector<DataType> types = {DataType::f32, DataType::f16, DataType::bf16};
    std::erase_if(types, [&](DataType type) { return !backend.why_not(type).empty(); });
    return types;
}

}  // namespace stoker
