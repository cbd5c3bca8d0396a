#include "live/frame_outputs.h"

#include <exception>
#include <string>
#include <utility>

#include "stoker/base/console.h"
#include "stoker/base/error.h"
#include "stoker/image/codec.h"

namespace stoker {
namespace {

constexpr int kFileQuality = 92, kStreamQuality = 75;

std::string jpeg_of(const Image& picture, int quality) {
    std::string bytes;
    encode_jpeg(picture.view(), quality, bytes);
    return bytes;
}

}  // namespace

FrameOutputs::FrameOutputs(const FrameOutputOptions& options) : options_(options) {
    if (options.mjpeg_port)
        mjpeg_server_ = StreamServer::start(StreamKind::video, options.bind, *options.mjpeg_port);
    if (options.json_port)
        json_server_ = StreamServer::start(StreamKind::detections, options.bind, *options.json_port);
    if (!options.json.empty()) json_.emplace(options.json, false).write("[\n");
    if (mjpeg_server_) print_note("The video is at {}", mjpeg_server_->url());
    if (json_server_) print_note("The detections are at {}", json_server_->url());
}

void FrameOutputs::start(Size size, double frames_per_second) {
    size_ = size;
    if (!options_.video.empty()) video_.emplace(options_.video, size, frames_per_second);
    try {
        if (options_.window) window_.emplace("Demo", size);
    } catch (const Error& error) {
        print_warning("no window is opened: {}", error.what());
    }
    since_start_.lap();
    since_write_.lap();
}

void FrameOutputs::write(std::vector<Frame> frames, const std::vector<DetectionReport>& reports) {
    const double rate = std::ssize(frames) / since_write_.lap();
    const double mean_rate = (frames_ + std::ssize(frames)) / since_start_.seconds();
    for (size_t i = 0; i < frames.size(); ++i) {
        Image& picture = frames[i].image;
        const bool has_pixels = picture.bytes() > 0;
        if (has_pixels) size_ = picture.size();
        ++frames_;
        print_line("Objects:\n\n{}\nFPS:{:.1f} \t AVG_FPS:{:.1f}",
                   reports[i].video_listing(size_, options_.ext_output), rate, mean_rate);
        write_json(reports[i]);
        if (has_pixels) write_picture(std::move(picture), reports[i]);
    }
}

void FrameOutputs::write_json(const DetectionReport& report) {
    if (!json_ && !json_server_) return;
    std::string element = report.json_frame(frames_, "");
    if (json_) json_->write((frames_ > 1 ? ", \n" : "") + element);
    if (json_server_) json_server_->send(std::move(element));
}

void FrameOutputs::write_picture(Image picture, const DetectionReport& report) {
    const bool is_watched = mjpeg_server_ && mjpeg_server_->has_viewers();
    if (!is_watched && !video_ && !window_ && options_.prefix.empty()) return;
    if (options_.boxes) report.draw(picture.mutable_view(), *options_.boxes);
    if (is_watched) mjpeg_server_->send(jpeg_of(picture, kStreamQuality));
    if (video_) video_->write(picture.view());
    if (!options_.prefix.empty()) {
        options_.record.write(to_path(fmt::format("{}_{:08}.jpg", to_text(options_.prefix), frames_)),
                              jpeg_of(picture, kFileQuality));
    }
    if (window_) window_->show(std::move(picture));
}

void FrameOutputs::finish() {
    if (frames_ == 0) return;
    std::exception_ptr failure;
    try {
        if (json_) {
            json_->write("\n]");
            options_.record.replace(options_.json, [&] { json_->commit(); });
        }
    } catch (const Error&) {
        failure = std::current_exception();
    }
    if (video_) options_.record.replace(options_.video, [&] { video_->commit(); });
    if (failure) std::rethrow_exception(failure);
}

}  // namespace stoker
