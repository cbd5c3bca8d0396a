#pragma once

#include <string>

// cuDNN, NCCL, NVML and nvJPEG are loaded when first needed, and stay loaded. So the executable starts on a
// machine that lacks them, and a run on the CPU pays nothing for them.

namespace stoker::cuda {

enum class Library { cudnn, nccl, nvml, nvjpeg };

/// Null, with the reason in `why_not`, if the library cannot be loaded or lacks the symbol.
void* find_symbol(Library library, const char* name, std::string& why_not);

/// The base of a library's table of functions, whose members are declared with STOKER_IMPORT.
template <Library library>
class Imports {
public:
    /// Empty if every function was found. Otherwise none may be called.
    const std::string& fault() const { return fault_; }

protected:
    void* find(const char* name) { return fault_.empty() ? find_symbol(library, name, fault_) : nullptr; }

private:
    std::string fault_;
};

/// A member that points to a function of the library, and has its declared type.
// NOLINTBEGIN(bugprone-macro-parentheses): `member` is a name, not an expression
#define STOKER_IMPORT(member, function) \
    decltype(&(function)) member = reinterpret_cast<decltype(&(function))>(find(#function))
// NOLINTEND(bugprone-macro-parentheses)

/// The message for a library that cannot be used, with the fix. Empty if `fault` is.
inline std::string cannot_load(const std::string& title, const std::string& fault) {
#ifdef _WIN32
    constexpr const char* kFix = "put its DLLs beside the program, or their folder on the PATH";
#else
    constexpr const char* kFix = "add its folder to the library search path";
#endif
    return fault.empty() ? "" : title + " cannot be loaded (" + fault + "); install it, or " + kFix;
}

}  // namespace stoker::cuda
