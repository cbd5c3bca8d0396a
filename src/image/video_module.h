#pragma once

#include <memory>
#include <string>

#include "stoker/image/video.h"

// What the video module offers. It links nothing of ours, and no exception leaves it.

namespace stoker::video_module {

class Source {
public:
    virtual ~Source() = default;
    /// Valid until the next call. It has no pixels at the end.
    virtual ImageView next_frame() = 0;

    double frames_per_second = 0, frame_count = 0;
    int quarter_turns = 0;  ///< Clockwise, to make the frames upright.
    bool is_live = false;
    size_t bad_frames = 0;  ///< Passed over so far.
    std::string fault;      ///< Why it ended, if not at its end.
};

/// Its destructor finishes the file.
class Sink {
public:
    virtual ~Sink() = default;
    virtual bool write(ImageView frame) = 0;
};

/// Paths come from name_for_library(): a relative one such as `pipe:0` would mean something else.
/// Those that open something return null if they fail.
struct Functions {
    std::unique_ptr<Source> (*open_file)(const char* path);
    /// By its number if `device` is empty.
    std::unique_ptr<Source> (*open_camera)(const char* device, int number);
    /// `url` is as FFmpeg spells it, so `pipe:0` or `file:PATH` for a pipe.
    std::unique_ptr<Source> (*open_stream)(const char* url, Patience patience, std::string& fault);
    std::unique_ptr<Sink> (*create)(const char* path, const char* codec, Size size, double frames_per_second);
    /// As a written file's header has it; negative if it cannot be read.
    double (*count_frames)(const char* path);
};

/// A function that returns the Functions. Its number rises with any change to this file.
constexpr const char* kEntry = "stoker_video_2";

/// Throws if the module is missing.
const Functions& load();

// Inside the module. All but the first are from video_ffmpeg.cpp or video_no_ffmpeg.cpp.
std::unique_ptr<Source> open_with_opencv(const char* path);
std::unique_ptr<Source> open_file(const char* path);
std::unique_ptr<Source> open_stream(const char* url, Patience patience, std::string& fault);
void silence_ffmpeg();

}  // namespace stoker::video_module
