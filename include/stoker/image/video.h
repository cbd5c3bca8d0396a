#pragma once

#include <memory>
#include <string>

#include "stoker/base/files.h"
#include "stoker/base/stop_token.h"
#include "stoker/image/image.h"
#include "stoker/image/video_source.h"

// Video libraries take as long to load as all the rest of the program, so they are in a module that is
// loaded when first needed. Without it, these constructors throw an Error that says what is missing.

namespace stoker {

namespace video_module {
class Source;
class Sink;
}  // namespace video_module

/// How long to wait for a stream. Pipes and cameras are read by calls that cannot be interrupted.
struct Patience {
    double seconds = 0;  ///< Of silence; 0 is for ever.
    StopToken stop;
};

class VideoReader {
public:
    explicit VideoReader(const Path& file);
    /// Throws an Error that names the source and the cause.
    VideoReader(const VideoSource& source, Patience patience);
    ~VideoReader();

    /// Whether it is a camera, or a stream that states no length.
    bool is_live() const;
    /// A stream may know it only after its first frame.
    double frames_per_second() const;
    /// As the file's header has it, which can be an estimate; 0 if unknown.
    size_t frame_count() const;

    /// Reads the next frame that can be decoded, upright and in RGB. Its size may change. False at the end.
    bool read(Image& frame);
    /// How many were passed over so far.
    size_t bad_frames() const;
    /// Why read() gave false. Empty if the source has come to its end.
    const std::string& fault() const;

private:
    std::unique_ptr<video_module::Source> source_;
};

/// Writes beside the target, as AtomicFile does.
class VideoWriter {
public:
    /// The extension picks the format.
    VideoWriter(Path target, Size size, double frames_per_second);
    /// Without commit(), removes what was written.
    ~VideoWriter();

    /// A frame of another size is resized.
    void write(ImageView frame);
    void commit();

private:
    Path target_, aside_;
    Size size_;
    size_t frames_ = 0;
    std::unique_ptr<video_module::Sink> sink_;
};

}  // namespace stoker
