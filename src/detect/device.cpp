#include "stoker/detect/device.h"

#include "stoker/backend/devices.h"
#include "stoker/base/console.h"
#include "stoker/base/error.h"

namespace stoker {

bool chooses_gpu(const DeviceOptions& options) {
    if (options.kind == DeviceKind::cpu) return false;
    const std::string obstacle = why_no_cuda();
    if (obstacle.empty()) return true;
    if (options.kind == DeviceKind::cuda || options.gpu)
        fail("a GPU was asked for, but none can be used: {}", obstacle);
    print_note("Using the CPU: {}", obstacle);
    return false;
}

std::unique_ptr<Backend> open_device(const DeviceOptions& options) {
    if (!chooses_gpu(options)) return make_cpu_backend({.threads = options.threads});
    return make_cuda_backend({options.gpu, options.use_graphs, options.fast_paths, options.verbose});
}

void check_precision(const Backend& backend, DataType type) {
    if (const std::string obstacle = backend.why_not(type); !obstacle.empty())
        fail("-precision {}: {}", name_of(type), obstacle);
    if (type != DataType::f32 && backend.info().fastest_type == DataType::f32)
        print_note("This device has no fast {} arithmetic: it will save memory, but not time", name_of(type));
}

}  // namespace stoker
