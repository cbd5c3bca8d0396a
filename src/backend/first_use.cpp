#include "stoker/backend/first_use.h"

#include "stoker/backend/operation_table.h"
#include "stoker/backend/user_cache.h"
#include "stoker/base/console.h"
#include "stoker/base/error.h"

namespace stoker {
namespace {

/// The file is this line, then one for each device and type that has passed.
constexpr std::string_view kFormat = "stoker checked devices 1\n";

std::string read_passes(const Path& file) {
    try {
        if (std::string text = read_file(file); text.starts_with(kFormat)) return text;
    } catch (const Error&) {
        // Without the file, nothing has passed.
    }
    return std::string(kFormat);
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

}  // namespace

void check_before_first_use(Backend& backend, DataType type) {
    const DeviceInfo device = backend.info();
    if (device.fingerprint.empty()) return;
    const Path file = user_cache_file("checked-devices.txt");
    const std::string entry = fmt::format("{}, {}\n", device.fingerprint, name_of(type));
    if (read_passes(file).find('\n' + entry) != std::string::npos) return;

    print_note("Checking {} in {} against plain reference code, once for this device and build.", device.name,
               name_of(type));
    for (OperationCase row : operation_table()) {
        if (!row.quick) continue;
        // A device that rounds once more than the table expects is no reason to refuse a run.
        row.tolerance += type == DataType::bf16 ? 0.02F : type == DataType::f16 ? 0.003F : 0.0002F;
        const std::string fault = check_operation(row, backend, type);
        if (fault.empty()) continue;
        fail(
            "{} fails the check \"{}\" in {}: {}\nTraining on it would be wasted. Run `darknet selftest` for "
            "the whole picture, and try another -precision, or newer drivers and libraries.",
            device.name, row.name, name_of(type), fault);
    }
    if (!file.empty()) write_passes(file, read_passes(file) + entry);
}

}  // namespace stoker
