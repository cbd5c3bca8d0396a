#include "stoker/live/frame_feed.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <exception>
#include <mutex>
#include <string>
#include <utility>

#include "stoker/base/console.h"
#include "stoker/base/error.h"
#include "stoker/base/stopwatch.h"
#include "stoker/image/video.h"

namespace stoker {
namespace {

using namespace std::chrono_literals;
using Seconds = std::chrono::duration<double>;

constexpr Seconds kFirstPause = 500ms, kLongestPause = 8s;
/// A signal handler can set a flag, but wake nobody.
constexpr auto kBetweenLooks = 20ms;
/// FFmpeg looks for a request to stop every 100 ms.
constexpr auto kGrace = 300ms;

}  // namespace

/// All that the thread uses. It shares it, as a silent pipe or camera can hold it for longer than the feed
/// lives.
class FrameFeed::Reader {
public:
    Reader(VideoSource source, const FeedOptions& options) : source_(std::move(source)), options_(options) {}

    void run() {
        std::exception_ptr error;
        try {
            read_connection();
            if (status_.is_live && source_.kind != VideoSource::Kind::standard_input) keep_reconnecting();
            if (!fault_.empty()) {
                if (source_.kind != VideoSource::Kind::file) fail("{}: {}", source_.name, fault_);
                print_warning("{} is not read to its end: {}", source_.name, fault_);
            }
        } catch (...) {
            error = std::current_exception();
        }
        const std::scoped_lock lock(mutex_);
        error_ = error;
        ended_ = true;
        changed_.notify_all();
    }

    std::vector<Frame> take(size_t count, const std::function<bool()>& stop) {
        std::unique_lock lock(mutex_);
        room_ = count;
        changed_.notify_all();
        const auto is_ready = [&] { return ended_ || frames_.size() >= (status_.is_live ? 1 : count); };
        do {
            if (stop()) return {};
        } while (!changed_.wait_for(lock, kBetweenLooks, is_ready));
        if (frames_.empty() && error_) std::rethrow_exception(error_);
        changed_.notify_all();
        return std::exchange(frames_, {});
    }

    FeedStatus status() {
        const std::scoped_lock lock(mutex_);
        return status_;
    }

    /// Whether the thread has come to its end.
    bool close() {
        std::unique_lock lock(mutex_);
        closing_ = true;
        changed_.notify_all();
        return changed_.wait_for(lock, kGrace, [&] { return ended_; });
    }

private:
    /// Throws unless it gives a frame. Leaves the cause of its end in fault_.
    void read_connection() {
        VideoReader video(source_, {static_cast<double>(options_.timeout_sec), StopToken(closing_)});
        const size_t decoded_before = status_.decoded, bad_before = status_.bad;
        for (Image image; !closing_ && video.read(image);) {
            if (status_.decoded == decoded_before) note_start(video);
            offer(image, bad_before + video.bad_frames());
        }
        fault_ = video.fault();
        {
            const std::scoped_lock lock(mutex_);
            status_.bad = bad_before + video.bad_frames();
        }
        if (status_.decoded > decoded_before) return;
        const bool is_read_in_order = !video.is_live() && source_.kind != VideoSource::Kind::file;
        fail("{}: {}{}", source_.name, fault_.empty() ? "no frame of the video can be decoded" : fault_,
             is_read_in_order ? ". If it is an MP4, give it as a file, or as Matroska or MPEG-TS" : "");
    }

    void keep_reconnecting() {
        std::string failure;
        for (Seconds pause = kFirstPause; !closing_;) {
            if (failure.empty())
                failure = fmt::format("{}: {}", source_.name, fault_.empty() ? "it has ended" : fault_);
            print_warning("{}. Trying again in {:g} s.", failure, pause.count());
            {
                std::unique_lock lock(mutex_);
                if (changed_.wait_for(lock, pause, [&] { return closing_.load(); })) return;
            }
            try {
                read_connection();
                failure.clear();
                pause = kFirstPause;
            } catch (const Error& error) {
                failure = error.what();
                pause = std::min(2 * pause, kLongestPause);
            }
        }
    }

    void note_start(const VideoReader& video) {
        if (status_.decoded > 0) {
            if (!closing_) print_note("{} is back.", source_.name);
            return;
        }
        const std::scoped_lock lock(mutex_);
        status_.is_live = video.is_live() || options_.live;
        status_.frames_per_second = video.frames_per_second() / (options_.skip + 1);
        status_.stated = video.frame_count();
    }

    /// Leaves in `image` one whose memory can be used again, if there is any.
    void offer(Image& image, size_t bad_so_far) {
        std::unique_lock lock(mutex_);
        status_.bad = bad_so_far;
        const size_t index = status_.decoded++, period = options_.skip + 1;
        if (index % period != 0) return;
        const double seconds = status_.is_live
                                   ? watch_.seconds()
                                   : static_cast<double>(index + bad_so_far) /
                                         (status_.frames_per_second * static_cast<double>(period));
        Frame frame{std::exchange(image, {}), seconds};
        if (status_.is_live && !frames_.empty()) {
            image = std::move(frames_.back().image);
            frames_.clear();
            ++status_.dropped;
        }
        changed_.wait(lock, [&] { return closing_ || frames_.size() < room_; });
        frames_.push_back(std::move(frame));
        changed_.notify_all();
    }

    const VideoSource source_;
    const FeedOptions options_;
    const Stopwatch watch_;
    std::string fault_;

    std::mutex mutex_;
    std::condition_variable changed_;
    std::vector<Frame> frames_;
    size_t room_ = 1;
    FeedStatus status_;  ///< Only the thread writes it, and so may read it without the lock.
    std::exception_ptr error_;
    bool ended_ = false;
    std::atomic<bool> closing_ = false;
};

FrameFeed::FrameFeed(VideoSource source, const FeedOptions& options)
    : reader_(std::make_shared<Reader>(std::move(source), options)),
      thread_([reader = reader_] { reader->run(); }) {}

FrameFeed::~FrameFeed() {
    reader_->close() ? thread_.join() : thread_.detach();
}

std::vector<Frame> FrameFeed::take(size_t count, const std::function<bool()>& stop) {
    return reader_->take(count, stop);
}

FeedStatus FrameFeed::status() const {
    return reader_->status();
}

}  // namespace stoker
