#include "stoker/live/playback.h"

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <future>
#include <utility>
#include <vector>

#include "live/frame_outputs.h"
#include "stoker/base/console.h"
#include "stoker/base/error.h"
#include "stoker/base/progress_bar.h"
#include "stoker/base/stopwatch.h"
#include "stoker/live/tracker.h"

namespace stoker {
namespace {

/// The frames of one batch.
struct Clip {
    std::vector<Frame> frames;
    DetectorInput input;
};

/// Keeps the objects that have a track, and their other classes only above `threshold`.
DetectionReport follow(Tracker& tracker, const DetectionReport& all, double seconds, float threshold,
                       std::span<const std::string> names) {
    std::vector<Sighting> sightings;
    for (const DetectionReport::Object& object : all.objects())
        sightings.push_back({object.box, object.claims[0].class_id, object.claims[0].score});
    std::vector<int> ids = tracker.update(sightings, seconds);

    Detections kept;
    kept.by_class.resize(names.size());
    for (size_t i = 0; i < ids.size(); ++i) {
        if (ids[i] == 0) continue;
        for (const DetectionReport::Claim& claim : all.objects()[i].claims) {
            if (claim.class_id == sightings[i].class_id || claim.score > threshold)
                kept.by_class[claim.class_id].push_back({static_cast<int>(kept.boxes.size()), claim.score});
        }
        kept.boxes.push_back(sightings[i].box);
    }
    // The boxes are in a report's order already, so they stay in it.
    DetectionReport report(kept, names);
    std::erase(ids, 0);
    for (size_t i = 0; i < ids.size(); ++i) report.objects()[i].track_id = ids[i];
    return report;
}

/// While the network runs on one clip, the next is decoded and the last is drawn and written.
class Playback {
public:
    Playback(Detector& detector, std::span<const std::string> names, const PlaybackOptions& options)
        : detector_(detector),
          names_(names),
          options_(options),
          rule_(options.rule),
          tracker_(options.rule.score_above),
          outputs_(options.output),
          feed_(options.source, options.feed) {
        if (options.track) rule_.score_above = std::min(rule_.score_above, Tracker::kFaintScore);
    }

    void run() {
        try {
            Clip first = take_clip();
            if (!first.frames.empty()) {
                outputs_.start(first.frames[0].image.size(), feed_.status().frames_per_second);
                options_.benchmark ? repeat(first) : play_from(std::move(first));
            }
            if (writing_.valid()) writing_.get();
        } catch (const std::exception&) {
            failed_ = true;
            if (writing_.valid()) writing_.wait();
            if (options_.source.kind != VideoSource::Kind::file) save_what_can_be();
            throw;
        }
        const bool was_read_whole = !options_.benchmark && !must_stop();
        outputs_.finish();
        sum_up(was_read_whole);
    }

private:
    bool must_stop() const {
        return failed_ || options_.stop() || outputs_.window_was_closed() ||
               (options_.time_limit_sec > 0 && watch_.seconds() >= options_.time_limit_sec);
    }

    Clip take_clip() {
        Clip clip{feed_.take(detector_.batch(), [this] { return must_stop(); })};
        for (const Frame& frame : clip.frames) detector_.prepare(frame.image.view(), clip.input);
        return clip;
    }

    void play_from(Clip clip) {
        const FeedStatus status = feed_.status();
        const size_t expected = (status.stated + options_.feed.skip) / (options_.feed.skip + 1);
        ProgressBar bar("Frames", expected);
        // A live frame that was taken ahead would be stale by its turn.
        const std::launch when = status.is_live ? std::launch::deferred : std::launch::async;
        for (size_t done = 0; !clip.frames.empty() && !must_stop(); clip = next_.get()) {
            next_ = std::async(when, [this] { return take_clip(); });
            done += clip.frames.size();
            detect(clip.input, std::move(clip.frames));
            if (expected > 0) bar.show(done);
        }
    }

    /// A script that gives a file and no time limit counts on an end.
    void repeat(Clip& clip) {
        constexpr size_t kWithoutLength = 100;
        const bool has_end = options_.source.kind == VideoSource::Kind::file && options_.time_limit_sec == 0;
        const size_t stated = feed_.status().stated, count = clip.frames.size();
        const size_t last = !has_end ? SIZE_MAX : stated > 0 ? stated : kWithoutLength;
        detect(clip.input, std::move(clip.frames));
        for (size_t done = count; done < last && !must_stop(); done += count)
            detect(clip.input, std::vector<Frame>(count));
    }

    void detect(const DetectorInput& input, std::vector<Frame> frames) {
        std::vector<Detections> found = detector_.detect(input, rule_);
        if (writing_.valid()) writing_.get();
        writing_ =
            std::async(std::launch::async, &Playback::write, this, std::move(frames), std::move(found));
    }

    void write(std::vector<Frame> frames, const std::vector<Detections>& found) {
        std::vector<DetectionReport> reports;
        for (size_t i = 0; i < frames.size(); ++i) {
            DetectionReport& report = reports.emplace_back(found[i], names_);
            if (options_.track)
                report = follow(tracker_, report, frames[i].seconds, options_.rule.score_above, names_);
        }
        outputs_.write(std::move(frames), reports);
    }

    void save_what_can_be() {
        try {
            outputs_.finish();
        } catch (const Error& error) {
            print_warning("{}", error.what());
        }
    }

    void sum_up(bool was_read_whole) const {
        const FeedStatus status = feed_.status();
        const std::string& name = options_.source.name;
        if (status.bad > 0)
            print_warning("{}: it has damaged frames: {} could not be decoded", name, status.bad);
        if (was_read_whole && status.decoded + status.bad + 1 < 0.95 * status.stated) {
            print_warning("{} claims {} frames, but only {} could be decoded. Is it cut short?", name,
                          status.stated, status.decoded);
        }
        if (status.dropped > 0 && !options_.benchmark)
            print_note("{} frames were dropped to keep up.", status.dropped);
        print_note("{} frames in {:.1f} s", outputs_.frames(), watch_.seconds());
    }

    Detector& detector_;
    std::span<const std::string> names_;
    const PlaybackOptions& options_;
    DetectionRule rule_;
    Tracker tracker_;
    FrameOutputs outputs_;
    FrameFeed feed_;
    Stopwatch watch_;
    std::atomic<bool> failed_ = false;
    // Last, as their threads use all the rest.
    std::future<Clip> next_;
    std::future<void> writing_;
};

}  // namespace

void play(Detector& detector, std::span<const std::string> names, const PlaybackOptions& options) {
    Playback(detector, names, options).run();
}

}  // namespace stoker
