#pragma once

#include <functional>
#include <memory>
#include <thread>
#include <vector>

#include "stoker/image/image.h"
#include "stoker/image/video_source.h"

namespace stoker {

struct FeedOptions {
    bool live = false;     ///< Takes a pipe, or a stream that states its length, for live input.
    int skip = 0;          ///< Frames to pass over after each one.
    int timeout_sec = 10;  ///< The silence after which a stream counts as broken; 0 is never.
};

struct Frame {
    Image image;
    double seconds = 0;  ///< Its time in a recording, or when it came.
};

struct FeedStatus {
    bool is_live = false;
    double frames_per_second = 0;  ///< Without those that are skipped.
    size_t stated = 0;             ///< The frames that a file claims to have; 0 if unknown.
    size_t decoded = 0, bad = 0;
    size_t dropped = 0;  ///< Because a newer one came before they were taken.
};

/// Reads a source on a thread of its own. A recording waits for the taker, and so loses no frame. Of live
/// input only the newest frame is kept, and once it has given one, it is opened again whenever it breaks.
class FrameFeed {
public:
    FrameFeed(VideoSource source, const FeedOptions& options);
    FrameFeed(const FrameFeed&) = delete;
    /// Does not wait for a source that is silent.
    ~FrameFeed();

    /// Waits for `count` frames of a recording, or one of live input. Gives fewer at the end, and none once
    /// `stop` says so, which it is asked often. After the last frame, throws the Error that ended the source.
    std::vector<Frame> take(size_t count, const std::function<bool()>& stop);

    /// Valid from the first frame on.
    FeedStatus status() const;

private:
    class Reader;
    std::shared_ptr<Reader> reader_;
    std::thread thread_;
};

}  // namespace stoker
