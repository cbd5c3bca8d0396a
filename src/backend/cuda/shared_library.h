#pragma once

#include <string>

// cuDNN, NCCL and NVML are loaded when first needed, and stay loaded. So the executable starts on a machine
// that lacks them, and a run on the CPU pays nothing for them.

namespace stoker::cuda {

enum class Library { cudnn, nccl, nvml };

/// Returns null, and the loader's reason in `why_not`, if the library cannot be loaded.
void* open_library(Library library, std::string& why_not);
/// Null if the library lacks it.
void* find_symbol(void* library, const char* name);

template <typename Function>
bool find_function(void* library, const char* name, Function*& function) {
    function = reinterpret_cast<Function*>(find_symbol(library, name));
    return function != nullptr;
}

}  // namespace stoker::cuda
