#include "image/video_module.h"

namespace stoker::video_module {

std::unique_ptr<Source> open_file(const char* path) {
    return open_with_opencv(path);
}

std::unique_ptr<Source> open_stream(const char* /*url*/, Patience /*patience*/, std::string& fault) {
    fault =
        "streams and pipes need FFmpeg, which this build lacks. Install libavformat-dev and libswscale-dev, "
        "and "
        "build again";
    return nullptr;
}

void silence_ffmpeg() {}

}  // namespace stoker::video_module
