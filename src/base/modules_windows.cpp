#include "base/win32.h"
#include "stoker/base/error.h"
#include "stoker/base/modules.h"
#include "stoker/base/paths.h"

namespace stoker {

Path executable_path() {
    std::wstring name(win32::kLongestPath, L'\0');
    name.resize(GetModuleFileNameW(nullptr, name.data(), win32::kLongestPath));
    if (name.empty()) fail("the program's own file cannot be found: {}", win32::last_error().message());
    return real_path(win32::without_prefix(name));
}

void* open_module(const Path& module, std::string& why_not) {
    // A damaged DLL must not bring up a dialog.
    DWORD mode = 0;
    SetThreadErrorMode(SEM_FAILCRITICALERRORS, &mode);
    // The flag has the module's own DLLs looked for beside it. It needs a full path with backslashes.
    HMODULE library = module.has_parent_path() ? LoadLibraryExW(absolute_path(module).c_str(), nullptr,
                                                                LOAD_WITH_ALTERED_SEARCH_PATH)
                                               : LoadLibraryW(module.c_str());
    const DWORD code = GetLastError();
    SetThreadErrorMode(mode, nullptr);
    if (library == nullptr) {
        why_not = fmt::format("{}: {}", to_text(module),
                              code == ERROR_MOD_NOT_FOUND ? "it, or a DLL that it needs, was not found"
                                                          : win32::to_error(code).message());
    }
    return library;
}

void* find_module_symbol(void* module, const char* name) {
    return reinterpret_cast<void*>(GetProcAddress(static_cast<HMODULE>(module), name));
}

}  // namespace stoker
