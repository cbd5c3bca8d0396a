#pragma once

#include "stoker/image/image.h"

// What the video module offers. It links nothing of ours, and no exception leaves it.

namespace stoker::video_module {

class Source {
public:
    virtual ~Source() = default;
    /// Valid until the next call. It has no pixels at the end.
    virtual ImageView next_frame() = 0;

    double frames_per_second = 0, frame_count = 0;
};

/// Its destructor finishes the file.
class Sink {
public:
    virtual ~Sink() = default;
    virtual bool write(ImageView frame) = 0;
};

/// Paths come from name_for_library(): a relative one such as `pipe:0` would mean something else.
/// Both return null if they fail.
struct Functions {
    std::unique_ptr<Source> (*open)(const char* path);
    std::unique_ptr<Sink> (*create)(const char* path, const char* codec, Size size, double frames_per_second);
};

/// A function that returns the Functions. Its number rises with any change to this file.
constexpr const char* kEntry = "stoker_video_1";

/// Throws if the module is missing.
const Functions& load();

}  // namespace stoker::video_module
