#pragma once

#include <cstdint>
#include <opencv2/core.hpp>
#include <vector>

namespace stoker {

/// All that we call of OpenCV's imgcodecs, which the build either links or loads on demand.
struct OpenCvCodecs {
    cv::Mat (*decode)(cv::InputArray file, int flags);
    bool (*encode)(const cv::String& extension, cv::InputArray pixels, std::vector<uint8_t>& file,
                   const std::vector<int>& settings);
};

/// Throws if the library is missing.
const OpenCvCodecs& opencv_codecs();

}  // namespace stoker
