#include "stoker/eval/detection_report.h"

#include <algorithm>

#include "eval/golden_detections.h"
#include "stoker/base/text.h"
#include "support/support.h"

namespace stoker::test {
namespace {

/// The order of the objects in a frame depends on scores that NMS has removed, and means nothing.
std::vector<std::string_view> sorted_lines(std::string_view text) {
    std::vector<std::string_view> lines = split(text, '\n');
    for (std::string_view& line : lines) {
        if (line.find("class_id") != std::string_view::npos && line.ends_with(", ")) line.remove_suffix(2);
    }
    std::sort(lines.begin(), lines.end());
    return lines;
}

Detections two_objects() {
    return {{{0.7F, 0.5F, 0.2F, 0.4F}, {0.1F, 0.25F, 0.3F, 0.1F}, {0.5F, 0.5F, 1, 1}},
            {{{0, 0.3F}}, {{1, 0.9F}, {0, 0.4F}}, {{0, 0.8F}}, {{2, 0.99F}}}};
}

std::vector<std::string> four_names() {
    return {"ant", "bee", "cat", "dont_show_dog"};
}

TEST_CASE("the JSON of Darknet's detections is Darknet's") {
    if (!have_shared()) return;
    const std::vector<std::string> names = coco_names(), files = coco_files();
    std::vector<std::string> frames;
    for (const Detections& found : golden_detections(0.25F)) {
        const int index = static_cast<int>(frames.size());
        frames.push_back(DetectionReport(found, names).json_frame(index + 1, files[index]));
    }
    const std::string ours = json_frames(frames), expected = golden_text("test-out.json");
    CHECK(ours.size() == expected.size());
    CHECK(sorted_lines(ours) == sorted_lines(expected));
    const size_t first_frames = expected.find("\"frame_id\":4");
    CHECK(ours.substr(0, first_frames) == expected.substr(0, first_frames));
}

TEST_CASE("boxes are listed from the left, each with its best class first") {
    const std::vector<std::string> names = four_names();
    const DetectionReport report(two_objects(), names);
    CHECK(report.listing({200, 100}, false) == "bee: 90%\ncat: 80%\nant: 30%\nbee: 40%\n");
    CHECK(report.listing({200, 100}, true)
              .starts_with("bee: 90%\t(left_x:  -10   top_y:   20   width:   60   height:   10)\n"));
    CHECK(report.labels() == "1 0.1000 0.2500 0.3000 0.1000\n2 0.7000 0.5000 0.2000 0.4000\n");
}

TEST_CASE("a box far larger than the picture is drawn along its edge") {
    const std::vector<std::string> names{"ant"};
    std::vector<uint8_t> pixels(size_t{64} * 64 * 3);
    const auto image = MutableImageView::dense(pixels.data(), {64, 64}, 3);
    DetectionReport({{{0.5F, 0.5F, 1e15F, 1e15F}}, {{{0, 0.9F}}}}, names).draw(image);
    const auto brightness = [&](int x, int y) {
        return *std::max_element(image.at(x, y), image.at(x + 1, y));
    };
    CHECK(brightness(32, 63) > 0);
    CHECK(brightness(32, 40) == 0);
}

}  // namespace
}  // namespace stoker::test
