#include "stoker/base/modules.h"

#include "stoker/base/error.h"

namespace stoker {

void* load_module_function(const Path& module, const char* name) {
    std::string why_not;
    void* library = open_module(module, why_not);
    if (library == nullptr) fail("{}", why_not);
    void* function = find_module_symbol(library, name);
    if (function == nullptr) fail("{}: it lacks {}, so it is of another build", to_text(module), name);
    return function;
}

}  // namespace stoker
