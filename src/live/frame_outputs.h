#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "stoker/base/stopwatch.h"
#include "stoker/eval/detection_report.h"
#include "stoker/image/video.h"
#include "stoker/image/window.h"
#include "stoker/live/playback.h"
#include "stoker/monitor/server.h"

namespace stoker {

/// Each form of output that was asked for.
class FrameOutputs {
public:
    /// The servers listen from here on.
    explicit FrameOutputs(const FrameOutputOptions& options);

    /// Opens what needs to know the video.
    void start(Size size, double frames_per_second);
    /// One report for each frame. A frame without pixels is only listed.
    void write(std::vector<Frame> frames, const std::vector<DetectionReport>& reports);
    /// Puts the files in place, if there was any frame. One that fails does not cost the other.
    void finish();

    /// Any thread may ask, between start() and finish().
    bool window_was_closed() const { return window_ && window_->was_closed(); }
    int frames() const { return frames_; }

private:
    void write_json(const DetectionReport& report);
    void write_picture(Image picture, const DetectionReport& report);

    const FrameOutputOptions& options_;
    std::unique_ptr<StreamServer> mjpeg_server_, json_server_;
    std::optional<AtomicFile> json_;
    std::optional<VideoWriter> video_;
    std::optional<Window> window_;
    int frames_ = 0;
    Size size_;
    Stopwatch since_start_, since_write_;
};

}  // namespace stoker
