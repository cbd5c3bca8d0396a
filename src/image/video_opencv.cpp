// The video module: its entry, and what OpenCV does. That is to read cameras, and to write files.
// It reads them too in a build without FFmpeg.

#include <array>
#include <opencv2/core/utils/logger.hpp>
#include <opencv2/imgproc.hpp>
#include <opencv2/videoio.hpp>

#include "image/video_module.h"

namespace stoker::video_module {
namespace {

/// Those that take a name for a file. Others would read a pipeline or a pattern into it.
constexpr std::array kBackends{cv::CAP_FFMPEG, cv::CAP_MSMF, cv::CAP_AVFOUNDATION, cv::CAP_OPENCV_MJPEG};

/// Gives an empty result if `work` throws.
template <typename Work>
auto guarded(Work work) noexcept -> decltype(work()) {
    try {
        return work();
    } catch (const std::exception&) {
        return {};
    }
}

class OpenCvSource : public Source {
public:
    bool open_file(const char* path, int backend) {
        if (!capture_.open(path, backend)) return false;
        frames_per_second = capture_.get(cv::CAP_PROP_FPS);
        frame_count = capture_.get(cv::CAP_PROP_FRAME_COUNT);
        // Frames are turned by us, since OpenCV 4.11 leaves them as they are and 4.6 turns them the wrong
        // way.
        capture_.set(cv::CAP_PROP_ORIENTATION_AUTO, 0);
        if (capture_.get(cv::CAP_PROP_ORIENTATION_AUTO) > 0) return true;
        const bool reversed =
            backend == cv::CAP_FFMPEG && cv::getVersionMajor() == 4 && cv::getVersionMinor() == 6;
        const int quarters = cvRound(capture_.get(cv::CAP_PROP_ORIENTATION_META) / 90);
        quarter_turns = reversed ? -quarters : quarters;
        return true;
    }

    bool open_camera(const char* device, int number) {
        if (!(*device != '\0' ? capture_.open(device, cv::CAP_V4L2) : capture_.open(number))) return false;
        frames_per_second = capture_.get(cv::CAP_PROP_FPS);
        is_live = true;
        return true;
    }

    ImageView next_frame() override {
        // OpenCV reports a bad frame as it does the end of a file, and only the next frames tell which it
        // was.
        constexpr size_t kMostBadFrames = 250;
        for (size_t bad = 0; bad < kMostBadFrames; ++bad) {
            const bool grabbed = guarded([&] { return capture_.grab(); });
            if (!grabbed && is_live) break;
            if (!grabbed || !guarded([&] { return convert(); })) continue;
            bad_frames += bad;
            return {rgb_.data, rgb_.cols, rgb_.rows, 3, static_cast<ptrdiff_t>(rgb_.step)};
        }
        if (is_live) fault = "the camera gives no picture";
        return {};
    }

private:
    bool convert() {
        if (!capture_.retrieve(stored_) || stored_.type() != CV_8UC3) return false;
        cv::cvtColor(stored_, rgb_, cv::COLOR_BGR2RGB);
        return true;
    }

    cv::VideoCapture capture_;
    cv::Mat stored_, rgb_;
};

class OpenCvSink : public Sink {
public:
    bool write(ImageView frame) override {
        return guarded([&] {
            const cv::Mat rgb(frame.height, frame.width, CV_8UC3, const_cast<uint8_t*>(frame.pixels),
                              frame.stride);
            cv::cvtColor(rgb, bgr_, cv::COLOR_RGB2BGR);
            writer.write(bgr_);
            return true;
        });
    }

    cv::VideoWriter writer;

private:
    cv::Mat bgr_;
};

double count_frames(const char* path) {
    const std::unique_ptr<Source> source = open_with_opencv(path);
    return source ? source->frame_count : -1;
}

std::unique_ptr<Source> open_camera(const char* device, int number) {
    auto source = std::make_unique<OpenCvSource>();
    if (!guarded([&] { return source->open_camera(device, number); })) return nullptr;
    return source;
}

std::unique_ptr<Sink> create(const char* path, const char* codec, Size size, double frames_per_second) {
    auto sink = std::make_unique<OpenCvSink>();
    const int code = cv::VideoWriter::fourcc(codec[0], codec[1], codec[2], codec[3]);
    for (const int backend : kBackends) {
        if (guarded([&] {
                return sink->writer.open(path, backend, code, frames_per_second, {size.width, size.height});
            }))
            return sink;
    }
    return nullptr;
}

}  // namespace

std::unique_ptr<Source> open_with_opencv(const char* path) {
    auto source = std::make_unique<OpenCvSource>();
    for (const int backend : kBackends) {
        if (guarded([&] { return source->open_file(path, backend); })) return source;
    }
    return nullptr;
}

extern "C" const Functions* stoker_video_2() {
    static constexpr Functions kFunctions{open_file, open_camera, open_stream, create, count_frames};
    silence_ffmpeg();
    cv::utils::logging::setLogLevel(cv::utils::logging::LOG_LEVEL_SILENT);
    cv::setNumThreads(0);
    return &kFunctions;
}

}  // namespace stoker::video_module
