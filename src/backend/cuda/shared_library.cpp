#include "backend/cuda/shared_library.h"

#include "stoker/base/modules.h"

namespace stoker::cuda {
namespace {

struct Places {
    /// The copy that the build found comes first: one from a Python package is on no search path.
    const char* found;
    const char* name;
};

/// In the order of Library.
constexpr Places kPlaces[] = {
#ifdef _WIN32
    {nullptr, "cudnn64_9.dll"},
    {nullptr, "nccl.dll"},
    {nullptr, "nvml.dll"},
    {nullptr, "nvjpeg64_" STOKER_CUDA_MAJOR ".dll"}
#else
    {STOKER_CUDNN_LIBRARY, "libcudnn.so.9"},
    {STOKER_NCCL_LIBRARY, "libnccl.so.2"},
    {nullptr, "libnvidia-ml.so.1"},
    {STOKER_NVJPEG_LIBRARY, "libnvjpeg.so." STOKER_CUDA_MAJOR}
#endif
};

}  // namespace

void* find_symbol(Library library, const char* name, std::string& why_not) {
    const Places& places = kPlaces[static_cast<int>(library)];
    std::string ignored;
    void* module = places.found != nullptr ? open_module(to_path(places.found), ignored) : nullptr;
    if (module == nullptr) module = open_module(to_path(places.name), why_not);
    if (module == nullptr) return nullptr;
    void* symbol = find_module_symbol(module, name);
    if (symbol == nullptr) why_not = std::string("it lacks ") + name;
    return symbol;
}

}  // namespace stoker::cuda
