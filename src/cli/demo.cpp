#include <algorithm>
#include <climits>
#include <cstdio>
#include <optional>
#include <string>
#include <vector>

#include "cli/detector_flags.h"
#include "cli/signals.h"
#include "cli/verbs.h"
#include "stoker/base/console.h"
#include "stoker/base/paths.h"
#include "stoker/base/streams.h"
#include "stoker/cli/console.h"
#include "stoker/image/window.h"
#include "stoker/live/playback.h"

namespace stoker {
namespace {

/// SOURCE, and the flags that say how to read it.
class SourceFlags {
public:
    explicit SourceFlags(Command& command) {
        command.argument("SOURCE", named_,
                         "A video file, a URL, /dev/videoN, a pipe, or - for standard input", false);
        command.option("c", camera_, {-1, INT_MAX},
                       "Without a SOURCE, the camera to read; also -camera (default: 0)");
        command.flag("live", feed_.live, "Drop stale frames and reconnect, also for a pipe");
        command.option("timeout_sec", feed_.timeout_sec, {0, INT_MAX},
                       "A stream that is silent for so long is broken; 0 is never");
        command.option("s", feed_.skip, {0, 1000}, "Skip so many frames after each one");
    }

    VideoSource source() const {
        // To Darknet, -1 is any camera.
        if (named_.empty()) return VideoSource::camera(std::max(0, camera_.value_or(0)));
        VideoSource source = VideoSource::named(verbatim_text(named_));
        if (camera_) print_warning("-c has no effect, since {} is read", source.name);
        if (source.kind == VideoSource::Kind::standard_input && is_terminal(stdin))
            throw UsageError("- reads a video from standard input, but that is the terminal");
        if (source.kind == VideoSource::Kind::file && feed_.live)
            throw UsageError(fmt::format("-live is for a pipe or a stream, which {} is not", source.name));
        return source;
    }

    const FeedOptions& feed() const { return feed_; }

private:
    Path named_;
    std::optional<int> camera_;
    FeedOptions feed_;
};

class OutputFlags {
public:
    explicit OutputFlags(Command& command) {
        command.flag("dont_show", dont_show_, "Open no window; also -noshow");
        command.output("out_filename", output_.video,
                       "Write the video with its boxes: .avi, .mp4, .mov, .mkv or .webm", FileType::video);
        command.output("json_file_output", output_.json, "Write all detections to this JSON file");
        command.option("prefix", output_.prefix, "Write each frame as PATH_00000001.jpg and so on");
        command.option("mjpeg_port", output_.mjpeg_port, {-1, 65535},
                       "Serve the video with its boxes on this port");
        command.option("json_port", output_.json_port, {-1, 65535},
                       "Serve the detections as JSON on this port");
        command.option("bind", output_.bind, "ADDRESS", "The address to serve them on");
        command.flag("dontdraw_bbox", no_boxes_, "Leave the frames as they are");
    }

    /// Whether the frames or their detections go to a file or a port.
    bool keeps_results() const {
        return !output_.video.empty() || !output_.json.empty() || !output_.prefix.empty() ||
               output_.mjpeg_port >= 0 || output_.json_port >= 0;
    }

    FrameOutputOptions options(const DetectionFlags& detection, bool benchmark) const {
        FrameOutputOptions output = output_;
        output.ext_output = detection.ext_output();
        output.boxes = no_boxes_ ? std::nullopt : std::optional(detection.style());
        output.window = !dont_show_ && !benchmark && has_display();
        output.record = outputs();
        // Darknet's way to say none.
        if (output.mjpeg_port == -1) output.mjpeg_port.reset();
        if (output.json_port == -1) output.json_port.reset();

        if (!benchmark && !output.window && !keeps_results())
            print_note("No window is opened. -out_filename result.mp4 would keep the pictures.");
        return output;
    }

private:
    FrameOutputOptions output_;
    bool dont_show_ = false, no_boxes_ = false;
};

int demo(Command& command) {
    PlaybackOptions options;
    NameFlags name_flags(command);
    DetectionFlags detection(command);
    DetectorFlags network(command, CfgUse::detection);
    SourceFlags source(command);
    OutputFlags output(command);
    command.flag("track", options.track, "Give each object an id that lasts from frame to frame");
    command.option("time_limit_sec", options.time_limit_sec, {0, INT_MAX},
                   "Stop after so many seconds; 0 is never");
    command.flag("benchmark", options.benchmark,
                 "Detect in the first frame again and again, and draw nothing");
    command.parse();

    if (options.benchmark && output.keeps_results()) {
        print_warning("-benchmark has no effect, since the results of every frame are asked for");
        options.benchmark = false;
    }
    options.source = source.source();
    options.feed = source.feed();
    options.output = output.options(detection, options.benchmark);
    options.rule = detection.rule(network.model());
    const std::vector<std::string> names = name_flags.read(network.model());
    Detector detector = network.open(
        options.suits_batches() ? DetectorFlags::Batch::few_frames : DetectorFlags::Batch::one_image,
        detection.letter_box());

    // What may never end must not go on for a reader that has gone, as in `| head`.
    const bool may_be_endless = options.source.kind != VideoSource::Kind::file || options.benchmark;
    options.stop = [may_be_endless] { return stop_signalled || (may_be_endless && output_was_lost()); };
    if (may_be_endless) survive_failed_writes();
    catch_stop_signals();
    play(detector, names, options);
    return stop_signalled ? kInterrupted : kDone;
}

}  // namespace

// A URL in the wrong place is quoted as a file's name or a flag's value.
int run_demo(Command& command) {
    try {
        return demo(command);
    } catch (const UsageError& error) {
        throw UsageError(hide_credentials(error.what()));
    } catch (const Error& error) {
        throw Error(hide_credentials(error.what()));
    }
}

}  // namespace stoker
