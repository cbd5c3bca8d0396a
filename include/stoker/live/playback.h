#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>

#include "stoker/base/outputs.h"
#include "stoker/detect/detector.h"
#include "stoker/image/draw.h"
#include "stoker/live/frame_feed.h"

namespace stoker {

/// Where the results go, besides Darknet's listing on standard output.
struct FrameOutputOptions {
    bool ext_output = false;
    std::optional<BoxStyle> boxes = BoxStyle::labelled;  ///< Empty leaves the frames as they are.
    bool window = false;                                 ///< One that cannot be opened is a warning.
    Path video, json, prefix;                            ///< Each is empty for none.
    OutputRecord record{"."};
    std::optional<int> mjpeg_port, json_port;  ///< With 0 the system picks one.
    std::string bind = "127.0.0.1";
};

struct PlaybackOptions {
    VideoSource source;
    FeedOptions feed;
    DetectionRule rule{0.25F};
    bool track = false;
    bool benchmark = false;  ///< Detects in the first frame again and again, and draws nothing.
    FrameOutputOptions output;
    int time_limit_sec = 0;  ///< 0 is none.
    /// Asked often, from several threads.
    std::function<bool()> stop = [] { return false; };

    /// A batch is faster, but a frame waits for the others, and they all appear at once.
    bool suits_batches() const {
        return source.kind == VideoSource::Kind::file && !benchmark && !output.window && !output.mjpeg_port;
    }
};

/// Detects in each frame until the source ends, the time is up, the window is closed or `stop` says so. It
/// then finishes the files. It does so before it throws, too, unless the source is a file, which can be read
/// again.
void play(Detector& detector, std::span<const std::string> names, const PlaybackOptions& options);

}  // namespace stoker
