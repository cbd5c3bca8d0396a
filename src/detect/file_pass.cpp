#include "stoker/detect/file_pass.h"

#include <algorithm>
#include <chrono>
#include <deque>
#include <future>
#include <utility>

#include "stoker/base/error.h"
#include "stoker/base/system.h"
#include "stoker/image/codec.h"

namespace stoker {
namespace {

struct ReadFile {
    DetectedFile file;
    DetectorInput input{};
};

class FilePass {
public:
    FilePass(Detector& detector, std::span<const std::string> files, const FilePassOptions& options,
             const std::function<FollowUp(DetectedFile)>& inspect)
        : detector_(detector),
          files_(files),
          options_(options),
          inspect_(inspect),
          // A picture's tiles fill batches by themselves, and it is kept at its full size.
          group_(is_tiled() ? 1 : detector.batch()),
          threads_(is_tiled() ? 2 : std::clamp(usable_cores(), 2, 8)) {}

    void run() {
        read_ahead();
        detector_.detect_all([this] { return next_group(); }, options_.rule,
                             [this](std::vector<Detections> found) { use_group(std::move(found)); });
        while (!inspecting_.empty()) follow_up();
    }

private:
    bool is_tiled() const { return detector_.format().tile_scale > 0; }

    ReadFile read(size_t index) const {
        ReadFile result{DetectedFile{index}};
        try {
            Image pixels = detector_.prepare(expand_home(files_[index]), result.input);
            result.file.size = result.input.placements[0].original;
            if (options_.with_pixels) result.file.pixels = std::move(pixels);
        } catch (const Error& error) {
            result.file.fault = error.what();
        }
        return result;
    }

    void read_ahead() {
        for (; next_ < files_.size() && reading_.size() < std::max(group_, threads_); ++next_)
            reading_.push_back(std::async(std::launch::async, &FilePass::read, this, next_));
    }

    const DetectorInput* next_group() {
        if (reading_.empty() || options_.stop.requested()) return nullptr;
        std::vector<DetectedFile>& group = detecting_.emplace_back();
        input_.clear();
        while (group.size() < group_ && !reading_.empty()) {
            ReadFile next = reading_.front().get();
            reading_.pop_front();
            read_ahead();
            if (next.file.fault.empty()) input_.append(next.input, detector_.format());
            group.push_back(std::move(next.file));
        }
        return &input_;
    }

    void use_group(std::vector<Detections> found) {
        for (auto result = found.begin(); DetectedFile & file : detecting_.front()) {
            if (file.fault.empty()) {
                file.found = std::move(*result++);
                file.forward_seconds = detector_.forward_seconds() / static_cast<double>(found.size());
            }
            if (inspecting_.size() >= threads_) follow_up();
            inspecting_.push_back(std::async(std::launch::async, &FilePass::inspect, this, std::move(file)));
        }
        detecting_.pop_front();
        while (!inspecting_.empty() &&
               inspecting_.front().wait_for(std::chrono::seconds(0)) == std::future_status::ready)
            follow_up();
    }

    /// A large picture was reduced for the network, and is decoded whole only now, so that few are at a time.
    FollowUp inspect(DetectedFile file) const {
        try {
            if (options_.with_pixels && file.fault.empty() && file.pixels.bytes() == 0)
                file.pixels = load_image(expand_home(files_[file.index])).image;
        } catch (const Error& error) {
            file = DetectedFile{file.index, error.what()};
        }
        return inspect_(std::move(file));
    }

    void follow_up() {
        const FollowUp next = inspecting_.front().get();
        inspecting_.pop_front();
        next();
    }

    Detector& detector_;
    std::span<const std::string> files_;
    const FilePassOptions& options_;
    const std::function<FollowUp(DetectedFile)>& inspect_;
    const size_t group_, threads_;
    size_t next_ = 0;
    DetectorInput input_;
    std::deque<std::vector<DetectedFile>> detecting_;
    // Last, so that their threads end before the rest is freed.
    std::deque<std::future<ReadFile>> reading_;
    std::deque<std::future<FollowUp>> inspecting_;
};

}  // namespace

void detect_in_files(Detector& detector, std::span<const std::string> files, const FilePassOptions& options,
                     const std::function<FollowUp(DetectedFile)>& inspect) {
    FilePass(detector, files, options, inspect).run();
}

}  // namespace stoker
