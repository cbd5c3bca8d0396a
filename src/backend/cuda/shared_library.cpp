#include "backend/cuda/shared_library.h"

#ifdef _WIN32
#include <windows.h>
#else
#include <dlfcn.h>
#endif

namespace stoker::cuda {

#ifdef _WIN32

void* open_library(Library library, std::string& why_not) {
    constexpr const char* kNames[] = {"cudnn64_9.dll", "nccl.dll", "nvml.dll"};
    const std::string name = kNames[static_cast<int>(library)];
    void* handle = LoadLibraryA(name.c_str());
    if (handle == nullptr) why_not = name + " is neither beside the program nor on the PATH";
    return handle;
}

void* find_symbol(void* library, const char* name) {
    return reinterpret_cast<void*>(GetProcAddress(static_cast<HMODULE>(library), name));
}

#else

void* open_library(Library library, std::string& why_not) {
    constexpr int kMode = RTLD_NOW | RTLD_LOCAL;
    // The copy that the build found comes first: one from a Python package is on no search path.
    constexpr const char* kFound[] = {STOKER_CUDNN_LIBRARY, STOKER_NCCL_LIBRARY, nullptr};
    constexpr const char* kNames[] = {"libcudnn.so.9", "libnccl.so.2", "libnvidia-ml.so.1"};
    const char* found = kFound[static_cast<int>(library)];
    void* handle = found != nullptr ? dlopen(found, kMode) : nullptr;
    if (handle == nullptr) handle = dlopen(kNames[static_cast<int>(library)], kMode);
    if (handle == nullptr) why_not = dlerror();
    return handle;
}

void* find_symbol(void* library, const char* name) {
    return dlsym(library, name);
}

#endif

}  // namespace stoker::cuda
