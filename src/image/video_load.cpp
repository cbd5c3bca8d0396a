#include "image/modules.h"
#include "image/video_module.h"

namespace stoker::video_module {

const Functions& load() {
    return *reinterpret_cast<const Functions* (*)()>(load_own_module("video", STOKER_MODULE, kEntry))();
}

}  // namespace stoker::video_module
