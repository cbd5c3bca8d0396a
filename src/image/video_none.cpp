#include "image/video_module.h"
#include "stoker/base/error.h"

namespace stoker::video_module {

const Functions& load() {
    fail(
        "this build has no video: it lacks OpenCV's videoio. Install libopencv-videoio-dev, and build with "
        "OPENCV=1.");
}

}  // namespace stoker::video_module
