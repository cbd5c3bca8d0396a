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

/// Looks up a library's functions, up to the first that it lacks.
class FunctionFinder {
public:
    explicit FunctionFinder(Library library) : library_(open_library(library, fault_)) {}

    template <typename Function>
    void operator()(const char* name, Function*& function) {
        if (!fault_.empty()) return;
        function = reinterpret_cast<Function*>(find_symbol(library_, name));
        if (function == nullptr) fault_ = std::string("it lacks ") + name;
    }

    /// Empty if all were found.
    const std::string& fault() const { return fault_; }

private:
    std::string fault_;
    void* library_;
};

/// The message for a library that cannot be used, with the fix.
inline std::string cannot_load(const std::string& title, const std::string& fault) {
#ifdef _WIN32
    constexpr const char* kFix = "put its DLLs beside the program, or their folder on the PATH";
#else
    constexpr const char* kFix = "add its folder to the library search path";
#endif
    return title + " cannot be loaded (" + fault + "); install it, or " + kFix;
}

}  // namespace stoker::cuda
