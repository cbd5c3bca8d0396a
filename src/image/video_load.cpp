#include "image/video_module.h"
#include "stoker/base/error.h"
#include "stoker/base/modules.h"
#include "stoker/base/path_finder.h"

namespace stoker::video_module {

const Functions& load() {
    const Path beside = executable_path().parent_path();
    const Path installed = beside.parent_path() / "lib" / "stoker";
    for (const Path& folder : {beside, installed}) {
        if (!path_exists(folder / STOKER_VIDEO_MODULE)) continue;
        return *reinterpret_cast<const Functions* (*)()>(
            load_module_function(folder / STOKER_VIDEO_MODULE, kEntry))();
    }
    fail("video needs {}, which is neither in {} nor in {}. Copy it there from the build's folder.",
         STOKER_VIDEO_MODULE, to_text(beside), to_text(installed));
}

}  // namespace stoker::video_module
