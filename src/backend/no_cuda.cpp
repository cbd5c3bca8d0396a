#include "stoker/backend/averager.h"
#include "stoker/backend/devices.h"
#include "stoker/base/error.h"

namespace stoker {

std::string why_no_cuda() {
#if defined(_WIN32)
    return "this build has no CUDA; build with `.\\build.ps1 -EnableCUDA`";
#else
    return "this build has no CUDA; build with `make GPU=1`";
#endif
}

std::unique_ptr<Backend> make_cuda_backend(const CudaOptions& /*options*/) {
    throw Error(why_no_cuda());
}

std::vector<int> usable_gpus() {
    return {};
}

std::string gpu_bus_id(int /*id*/) {
    throw Error(why_no_cuda());
}

std::unique_ptr<Averager> make_cuda_averager(std::span<Backend* const> /*backends*/, size_t /*count*/,
                                             Cluster& /*cluster*/, Transport /*transport*/,
                                             double /*timeout_seconds*/) {
    throw Error(why_no_cuda());
}

std::string describe_cuda_backend() {
    return "CUDA: not in this build";
}

}  // namespace stoker
