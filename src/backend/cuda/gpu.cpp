#include "backend/cuda/gpu.h"

#include <algorithm>
#include <array>

#include "backend/cuda/architectures.h"
#include "backend/cuda/averaging/transports.h"
#include "backend/cuda/cudnn_api.h"
#include "backend/cuda/jpeg_decoder.h"
#include "backend/cuda/nvml.h"
#include "backend/cuda/status.h"
#include "stoker/backend/devices.h"
#include "stoker/base/error.h"
#include "stoker/base/text.h"

namespace stoker::cuda {
namespace {

/// The newest CUDA that the driver serves; 0 without a driver.
int driver_version() {
    int version = 0;
    cudaDriverGetVersion(&version);
    return version;
}

struct Census {
    int count = 0;
    std::string why_none;
};

Census count_gpus() {
    int count = 0;
    const cudaError_t status = cudaGetDeviceCount(&count);
    if (status == cudaSuccess && count > 0) return {count, ""};
    cudaGetLastError();
    if (status == cudaErrorStubLibrary)
        return {0, "the toolkit's stub of libcuda is on the library search path, in place of a driver"};
    if (status == cudaErrorInsufficientDriver && driver_version() == 0)
        return {0, "there is no NVIDIA driver"};
    if (status == cudaErrorInsufficientDriver) {
        return {0, fmt::format("the NVIDIA driver serves CUDA {}, and this build needs {}; update the driver",
                               cuda_release(driver_version()), cuda_release(CUDART_VERSION))};
    }
    if (status == cudaSuccess || status == cudaErrorNoDevice)
        return {0, "the NVIDIA driver finds no GPU, or CUDA_VISIBLE_DEVICES hides them all"};
    return {0, fmt::format("CUDA cannot start: {}", cudaGetErrorString(status))};
}

Gpu query_gpu(int index) {
    cudaDeviceProp properties{};
    check(cudaGetDeviceProperties(&properties, index), "reporting its properties", index);
    std::array<char, 32> bus_id{};
    if (cudaDeviceGetPCIBusId(bus_id.data(), bus_id.size(), index) != cudaSuccess) cudaGetLastError();
    return {.index = index,
            .name = properties.name,
            .bus_id = bus_id.data(),
            .capability = properties.major * 10 + properties.minor,
            .multiprocessors = properties.multiProcessorCount,
            .memory = properties.totalGlobalMem};
}

std::string why_unusable(const Gpu& gpu) {
    const std::string subject = fmt::format("GPU {} ({}) has compute capability {}", gpu.index, gpu.name,
                                            capability_text(gpu.capability));
    const std::string no_code = why_no_code(parse_architectures(compiled_architectures()), gpu.capability,
                                            CUDART_VERSION, driver_version());
    if (!no_code.empty()) return fmt::format("{}, {}", subject, no_code);
    if (!cudnn().fault().empty()) return cudnn().why_missing();
    if (gpu.capability < 75 && cudnn().version() >= 91100)
        return fmt::format("{}, which cuDNN {} has dropped; use cuDNN 9.10", subject, cudnn_release());
    return "";
}

/// The first usable GPU, or 0 if there is none.
int default_index(const Census& census) {
    for (int index = 0; index < census.count; ++index) {
        if (why_unusable(query_gpu(index)).empty()) return index;
    }
    return 0;
}

}  // namespace

bool Gpu::has_tensor_cores() const {
    if (capability != 75) return capability >= 70;
    // The small Turing chips report the same capability as the large ones. Only the name tells.
    constexpr std::array<std::string_view, 11> kWithout = {"GTX",  "MX450", "MX550", "T400",  "T500", "T550",
                                                           "T600", "T1000", "T1200", "T2000", "30HX"};
    return std::ranges::none_of(
        split(name, ' '), [&](std::string_view word) { return std::ranges::count(kWithout, word) > 0; });
}

Gpu usable_gpu(std::optional<int> wanted) {
    const Census census = count_gpus();
    if (census.count == 0) fail("no GPU can be used: {}", census.why_none);
    const int index = wanted ? *wanted : default_index(census);
    if (index < 0 || index >= census.count) {
        std::string present;
        for (int other = 0; other < census.count; ++other)
            present += fmt::format("{}{} ({})", other > 0 ? ", " : "", other, query_gpu(other).name);
        fail("there is no GPU {}: this process sees only {}", index, present);
    }
    Gpu gpu = query_gpu(index);
    if (const std::string reason = why_unusable(gpu); !reason.empty()) throw Error(reason);
    return gpu;
}

std::string describe_driver() {
    const std::string release = driver_release();
    return fmt::format("driver {}for CUDA {}", release.empty() ? "" : release + " ",
                       cuda_release(driver_version()));
}

}  // namespace stoker::cuda

namespace stoker {

std::string why_no_cuda() {
    const cuda::Census census = cuda::count_gpus();
    if (census.count == 0) return census.why_none;
    return cuda::why_unusable(cuda::query_gpu(cuda::default_index(census)));
}

std::vector<int> usable_gpus() {
    std::vector<int> usable;
    for (int index = 0, count = cuda::count_gpus().count; index < count; ++index) {
        if (cuda::why_unusable(cuda::query_gpu(index)).empty()) usable.push_back(index);
    }
    return usable;
}

std::string gpu_bus_id(int id) {
    return cuda::usable_gpu(id).bus_id;
}

std::string describe_cuda_backend() {
    using namespace cuda;
    std::string text =
        fmt::format("CUDA {}, compiled for compute capability {}\n{}", cuda_release(CUDART_VERSION),
                    describe(parse_architectures(compiled_architectures())),
                    cudnn().fault().empty() ? "cuDNN " + cudnn_release() : cudnn().why_missing());
    text += fmt::format("\n{}\n{}", describe_nccl(), describe_nvjpeg());
    const Census census = count_gpus();
    if (census.count == 0) return fmt::format("{}\nNo GPU: {}", text, census.why_none);
    text += fmt::format("\nNVIDIA {}", describe_driver());
    for (int index = 0; index < census.count; ++index) {
        const Gpu gpu = query_gpu(index);
        const std::string reason = why_unusable(gpu);
        text += fmt::format("\nGPU {}: {}, compute capability {}, {}, {} tensor cores{}", index, gpu.name,
                            capability_text(gpu.capability), format_bytes(gpu.memory),
                            gpu.has_tensor_cores() ? "with" : "without",
                            reason.empty() ? "" : "; unusable: " + reason);
    }
    return text;
}

}  // namespace stoker
