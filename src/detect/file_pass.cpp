#include "stoker/detect/file_pass.h"

#include <algorithm>
#include <chrono>
#include <deque>
#include <future>
#include <iterator>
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
        while (!reading_.empty() && !options_.stop.requested()) {
            for (DetectedFile& file : detect_in_next_group()) {
                if (inspecting_.size() >= threads_) follow_up();
                inspecting_.push_back(
                    std::async(std::launch::async, &FilePass::inspect, this, std::move(file)));
            }
            while (!inspecting_.empty() &&
                   inspecting_.front().wait_for(std::chrono::seconds(0)) == std::future_status::ready)
                follow_up();
        }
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

    std::vector<DetectedFile> detect_in_next_group() {
        std::vector<DetectedFile> group;
        input_.clear();
        input_.values.clear();
        while (group.size() < group_ && !reading_.empty()) {
            ReadFile next = reading_.front().get();
            reading_.pop_front();
            read_ahead();
            if (next.file.fault.empty()) {
                input_.values.insert(input_.values.end(), next.input.values.begin(), next.input.values.end());
                input_.placements.push_back(next.input.placements[0]);
                std::ranges::move(next.input.tiled, std::back_inserter(input_.tiled));
            }
            group.push_back(std::move(next.file));
        }
        std::vector<Detections> found = detector_.detect(input_, options_.rule);
        for (auto result = found.begin(); DetectedFile & file : group) {
            if (!file.fault.empty()) continue;
            file.found = std::move(*result++);
            file.forward_seconds = detector_.forward_seconds() / static_cast<double>(found.size());
        }
        return group;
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
