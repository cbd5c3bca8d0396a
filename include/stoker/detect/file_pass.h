#pragma once

#include <functional>
#include <span>
#include <string>

#include "stoker/base/stop_token.h"
#include "stoker/detect/detector.h"

namespace stoker {

/// What became of one file.
struct DetectedFile {
    size_t index = 0;
    std::string fault{};  ///< Why it could not be read, with its name. Nothing below is set then.
    Size size{};          ///< Upright.
    Image pixels{};       ///< Whole, upright and RGB, if they were asked for.
    Detections found{};
    double forward_seconds = 0;  ///< Its share of its batch's.
};

struct FilePassOptions {
    DetectionRule rule;
    bool with_pixels = false;
    StopToken stop{};  ///< The files that have been detected in are still finished.
};

/// Detects in picture files. While the network runs, other threads decode the next files and call `inspect`
/// on the last, with only a few pictures in memory. What `inspect` returns is called on this thread, in the
/// order of the files.
void detect_in_files(Detector& detector, std::span<const std::string> files, const FilePassOptions& options,
                     const std::function<FollowUp(DetectedFile)>& inspect);

}  // namespace stoker
