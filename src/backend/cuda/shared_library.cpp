#include "backend/cuda/shared_library.h"

#ifdef _WIN32
#include <windows.h>
#else
#include <dlfcn.h>
#endif

namespace stoker::cuda {

#ifdef _WIN32

void* open_library(Library library, std::string& why_not) {
    const std::string name = library == Library::cudnn ? "cudnn64_9.dll" : "nvml.dll";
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
    void* handle = library == Library::cudnn ? dlopen(STOKER_CUDNN_LIBRARY, kMode) : nullptr;
    if (handle == nullptr)
        handle = dlopen(library == Library::cudnn ? "libcudnn.so.9" : "libnvidia-ml.so.1", kMode);
    if (handle == nullptr) why_not = dlerror();
    return handle;
}

void* find_symbol(void* library, const char* name) {
    return dlsym(library, name);
}

#endif

}  // namespace stoker::cuda
