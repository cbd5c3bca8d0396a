#include "stoker/image/video.h"

#include <array>
#include <random>
#include <vector>

#include "image/video_module.h"
#include "stoker/base/error.h"
#include "stoker/base/file_system.h"
#include "stoker/base/path_finder.h"
#include "stoker/base/paths.h"
#include "stoker/base/text.h"
#include "stoker/image/transform.h"

namespace stoker {
namespace {

/// The best first: H.264 plays in browsers and notebooks, but not every system can write it.
std::vector<const char*> codecs_for(const Path& file) {
    const std::string extension = extension_of(file);
    if (extension == ".avi") return {"DIVX", "MJPG"};
    if (extension == ".mp4" || extension == ".mov" || extension == ".mkv") return {"avc1", "mp4v"};
    if (extension == ".webm") return {"VP80"};
    fail("{}: a video's name must end in .avi, .mp4, .mov, .mkv or .webm", to_text(file));
}

using SourcePointer = std::unique_ptr<video_module::Source>;

SourcePointer open_file(const Path& file) {
    const video_module::Functions& module = video_module::load();
    open_for_reading(file);  // For the system's reason, if it cannot be.
    SourcePointer source = module.open_file(name_for_library(file).c_str());
    if (!source) fail("{}: it is damaged, or no video that can be read here", to_text(file));
    return source;
}

SourcePointer open_camera(const VideoSource& camera) {
    const video_module::Functions& module = video_module::load();
    if (!camera.address.empty()) {
        const Path device = to_path(camera.address);
        if (!path_exists(device))
            fail("{}: there is no such camera. Plug it in, or name another camera, a file or a URL",
                 camera.name);
        open_for_reading(device);
    }
    SourcePointer source = module.open_camera(camera.address.c_str(), camera.number);
    if (!source) fail("{}: it is no camera, or another program is using it", camera.name);
    return source;
}

SourcePointer open_stream(const std::string& url, const std::string& name, Patience patience) {
    std::string fault;
    SourcePointer source = video_module::load().open_stream(url.c_str(), patience, fault);
    if (!source) {
        fail("{}: {}{}", name, fault,
             name.ends_with("://...") ? ". In a password, write / as %2F, ? as %3F and # as %23" : "");
    }
    return source;
}

SourcePointer open_source(const VideoSource& source, Patience patience) {
    const Patience endless{0, patience.stop};
    switch (source.kind) {
        case VideoSource::Kind::camera: return open_camera(source);
        case VideoSource::Kind::stream: return open_stream(source.address, source.name, patience);
        case VideoSource::Kind::standard_input: return open_stream("pipe:0", source.name, endless);
        case VideoSource::Kind::named_pipe:
            return open_stream("file:" + name_for_library(to_path(source.address)), source.name, endless);
        default: return open_file(to_path(source.address));
    }
}

}  // namespace

VideoReader::VideoReader(const Path& file) : source_(open_file(file)) {}

VideoReader::VideoReader(const VideoSource& source, Patience patience)
    : source_(open_source(source, patience)) {}

VideoReader::~VideoReader() = default;

bool VideoReader::is_live() const {
    return source_->is_live;
}

size_t VideoReader::bad_frames() const {
    return source_->bad_frames;
}

const std::string& VideoReader::fault() const {
    return source_->fault;
}

double VideoReader::frames_per_second() const {
    constexpr double kUsual = 25;
    return source_->frames_per_second > 0 && source_->frames_per_second <= 1000 ? source_->frames_per_second
                                                                                : kUsual;
}

size_t VideoReader::frame_count() const {
    return source_->frame_count > 0 && source_->frame_count < 1e12 ? static_cast<size_t>(source_->frame_count)
                                                                   : 0;
}

bool VideoReader::read(Image& frame) {
    const ImageView next = source_->next_frame();
    if (next.pixels == nullptr) return false;
    constexpr std::array kTurns{Orientation{}, Orientation{.transpose = true, .flip_x = true},
                                Orientation{.flip_x = true, .flip_y = true},
                                Orientation{.transpose = true, .flip_y = true}};
    const Orientation turn = kTurns[source_->quarter_turns & 3];
    orient(next, turn, frame.reshape(turn.turned(next.size()), next.channels));
    return true;
}

VideoWriter::VideoWriter(Path target, Size size, double frames_per_second)
    : target_(std::move(target)), size_(size) {
    const video_module::Functions& module = video_module::load();
    const std::vector<const char*> codecs = codecs_for(target_);
    if (is_stream(target_)) fail("{}: a video cannot be written to a pipe or a device", to_text(target_));
    { const AtomicFile proof_that_it_can_be_written(target_); }
    // In ASCII, which every library can spell.
    aside_ = target_.parent_path() /
             to_path(fmt::format("video.{:x}.tmp{}", std::random_device()(), to_text(target_.extension())));
    for (const char* codec : codecs) {
        sink_ = module.create(name_for_library(aside_).c_str(), codec, size, frames_per_second);
        if (sink_) return;
    }
    remove_file(aside_);
    fail("{}: OpenCV cannot write such a video of {} x {} pixels here. Try a name that ends in .avi.",
         to_text(target_), size.width, size.height);
}

VideoWriter::~VideoWriter() {
    sink_.reset();
    remove_file(aside_);
}

void VideoWriter::write(ImageView frame) {
    Image resized;
    if (frame.size() != size_) {
        resize_linear(frame, resized.reshape(size_, frame.channels));
        frame = resized.view();
    }
    if (!sink_->write(frame)) fail("{}: a frame cannot be written", to_text(target_));
    ++frames_;
}

void VideoWriter::commit() {
    sink_.reset();
    // OpenCV does not tell of a failed write. The count, which some formats only estimate, is written last.
    const double written = video_module::load().count_frames(name_for_library(aside_).c_str());
    if (written < 0 || written + 1 < 0.99 * frames_)
        fail("{}: the video could not be written whole. Is the disk full?", to_text(target_));
    if (const std::error_code error = rename_file(aside_, target_))
        fail("{}: cannot be written: {}", to_text(target_), error.message());
}

}  // namespace stoker
