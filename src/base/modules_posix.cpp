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

void* load_module_function(const Path& module, const char* name) {
    void* library = dlopen(module.c_str(), RTLD_NOW | RTLD_LOCAL);
    void* function = library != nullptr ? dlsym(library, name) : nullptr;
    if (function == nullptr) fail("{}", dlerror());
    return function;
}

}  // namespace stoker
