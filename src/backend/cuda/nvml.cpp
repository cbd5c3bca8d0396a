#include "backend/cuda/nvml.h"

#include <array>

#include "backend/cuda/shared_library.h"

namespace stoker::cuda {
namespace {

struct Utilization {
    unsigned gpu, memory;
};

/// Declared here, as not every toolkit has nvml.h. Each function returns 0 for success.
struct Nvml {
    int (*device_by_bus_id)(const char*, void**) = nullptr;
    int (*utilization)(void*, Utilization*) = nullptr;
    int (*driver_version)(char*, unsigned) = nullptr;
    bool usable = false;

    Nvml() {
        FunctionFinder find(Library::nvml);
        int (*initialize)() = nullptr;
        find("nvmlInit_v2", initialize);
        find("nvmlDeviceGetHandleByPciBusId_v2", device_by_bus_id);
        find("nvmlDeviceGetUtilizationRates", utilization);
        find("nvmlSystemGetDriverVersion", driver_version);
        usable = find.fault().empty() && initialize() == 0;
    }
};

const Nvml& nvml() {
    static const Nvml library;
    return library;
}

}  // namespace

std::optional<float> gpu_utilisation(const std::string& bus_id) {
    void* device = nullptr;
    Utilization percent{};
    if (!nvml().usable || nvml().device_by_bus_id(bus_id.c_str(), &device) != 0 ||
        nvml().utilization(device, &percent) != 0) {
        return std::nullopt;
    }
    return static_cast<float>(percent.gpu) / 100;
}

std::string driver_release() {
    std::array<char, 80> text{};
    return nvml().usable && nvml().driver_version(text.data(), text.size()) == 0 ? text.data() : "";
}

}  // namespace stoker::cuda
