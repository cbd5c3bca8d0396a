#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "stoker/eval/detections.h"
#include "stoker/image/draw.h"

namespace stoker {

/// The detections of one image, in each form that `detector test` gives them.
class DetectionReport {
public:
    struct Claim {
        int class_id;
        float score;
    };
    struct Object {
        Box box;
        std::vector<Claim> claims;  ///< The best, and then the others by class.
        int track_id = 0;           ///< Above 0, it is shown in a video's listing, the JSON and the picture.
    };

    /// `names` must outlive the report. A class whose name starts with "dont_show" is left out.
    DetectionReport(const Detections& found, std::span<const std::string> names);

    /// From left to right.
    std::span<Object> objects() { return objects_; }
    std::span<const Object> objects() const { return objects_; }

    /// The boxes from left to right, one line for each of their classes. `with_boxes` is -ext_output.
    std::string listing(Size image, bool with_boxes) const;
    /// The same in the form of `detector demo`: one line for each box, which is cut to the picture.
    std::string video_listing(Size image, bool with_boxes) const;
    /// One element of the array of -out. Frames count from 1. That of a video has no `file`.
    std::string json_frame(int frame, std::string_view file) const;
    /// A label file, with the best class of each box.
    std::string labels() const;
    /// The same with the boxes cut to the picture, and with enough digits for small objects in a large one.
    std::string training_labels() const;
    void draw(MutableImageView image, BoxStyle style = BoxStyle::labelled) const;

private:
    std::span<const std::string> names_;
    std::vector<Object> objects_;
};

/// The whole file of -out.
std::string json_frames(std::span<const std::string> frames);

}  // namespace stoker
