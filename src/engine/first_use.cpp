#include "stoker/engine/first_use.h"

#include "stoker/backend/devices.h"
#include "stoker/backend/user_cache.h"
#include "stoker/base/console.h"
#include "stoker/base/error.h"
#include "stoker/engine/trial.h"

namespace stoker {
namespace {

/// The file is this line, then one for each device and type that has passed.
constexpr std::string_view kFormat = "stoker checked devices 1\n";

std::string read_passes(const Path& file) {
    try {
        const std::string text = read_file(file);
        return std::string(text.starts_with(kFormat) ? std::string_view(text) : kFormat);
    } catch (const Error&) {
        return std::string(kFormat);  // without the file, nothing has passed
    }
}

void write_passes(const Path& file, const std::string& passes) {
    try {
        prepare_folder(file.parent_path());
        write_file(file, passes);
    } catch (const Error& error) {
        print_warning("{}. The next run will check the device again; STOKER_CACHE names another folder.",
                      error.what());
    }
}

/// All but the first step replay what was recorded.
std::string check_training(Backend& backend, DataType type) {
    const std::vector<int> sizes(8, kTrialSize);
    const Trial expected = run_trial(*make_reference_backend(), DataType::f32, sizes);
    // As with the table, allow more rounding than the self-test: that of the next coarser type, if there is
    // one.
    const DataType allowance = type == DataType::f32 ? DataType::f16 : DataType::bf16;
    return compare_trials(run_trial(backend, type, sizes), expected, allowance);
}

}  // namespace

std::string check_each_method(const OperationCase& row, Backend& backend, DataType type) {
    std::string fault = check_operation(row, backend, type);
    if (!fault.empty() || !backend.info().is_host || !row.name.starts_with("convolution 3x3")) return fault;
    return check_operation(row, *make_cpu_backend({.threads = 1}), type);
}

void check_before_first_use(Backend& backend, DataType type) {
    const DeviceInfo device = backend.info();
    if (device.fingerprint.empty()) return;
    const Path file = user_cache_file("checked-devices.txt");
    const std::string entry = fmt::format("{}, {}\n", device.fingerprint, name_of(type));
    if (read_passes(file).find('\n' + entry) != std::string::npos) return;

    if (!device.is_host) {  // on a CPU it is too short to explain
        print_note("Checking {} in {} against plain reference code, once for this device and its software.",
                   device.name, name_of(type));
    }
    const auto require_sound = [&](std::string_view check, const std::string& fault) {
        if (fault.empty()) return;
        fail(
            "{} fails the check \"{}\" in {}: {}\nTraining on it would be wasted. Run `darknet selftest` for "
            "the whole picture, and try another -precision, or {}.",
            device.name, check, name_of(type), fault,
            device.is_host ? "STOKER_VECTORS=avx2 or baseline"
                           : "-fast_paths off, or newer drivers and libraries");
    };
    for (OperationCase row : operation_table()) {
        if (!row.quick) continue;
        // A device that rounds once more than the table expects is no reason to refuse a run.
        row.tolerance += type == DataType::bf16 ? 0.02F : type == DataType::f16 ? 0.003F : 0.0002F;
        require_sound(row.name, check_each_method(row, backend, type));
    }
    require_sound("training", check_training(backend, type));
    if (!file.empty()) write_passes(file, read_passes(file) + entry);
}

}  // namespace stoker
