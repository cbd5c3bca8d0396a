#include <dlfcn.h>

#include "stoker/base/error.h"
#include "stoker/base/modules.h"

namespace stoker {

Path executable_path() {
    std::error_code error;
    Path path = std::filesystem::read_symlink("/proc/self/exe", error);
    if (error) fail("the program's own file cannot be found: {}", error.message());
    return path;
}

void* open_module(const Path& module, std::string& why_not) {
    void* library = dlopen(module.c_str(), RTLD_NOW | RTLD_LOCAL);
    if (library == nullptr) why_not = dlerror();
    return library;
}

void* find_module_symbol(void* module, const char* name) {
    return dlsym(module, name);
}

}  // namespace stoker
