#include "image/modules.h"

#include "stoker/base/error.h"
#include "stoker/base/modules.h"
#include "stoker/base/path_finder.h"

namespace stoker {

void* load_own_module(const char* purpose, const char* file, const char* entry) {
    const Path beside = executable_path().parent_path();
    const Path installed = beside.parent_path() / "lib" / "stoker";
    for (const Path& folder : {beside, installed}) {
        if (path_exists(folder / file)) return load_module_function(folder / file, entry);
    }
    fail("{} needs {}, which is neither in {} nor in {}. Copy it there from the build's folder.", purpose,
         file, to_text(beside), to_text(installed));
}

}  // namespace stoker
