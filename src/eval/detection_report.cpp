#include "stoker/eval/detection_report.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <tuple>

#include "eval/json_reports.h"
#include "stoker/image/draw.h"

namespace stoker {
namespace {

std::string pixel_text(const Box& box, Size image) {
    return fmt::format("\t(left_x: {:4.0f}   top_y: {:4.0f}   width: {:4.0f}   height: {:4.0f})",
                       std::round(box.left() * image.width), std::round(box.top() * image.height),
                       std::round(box.w * image.width), std::round(box.h * image.height));
}

Box visible_part(const Box& box) {
    const float left = std::clamp(box.left(), 0.F, 1.F), right = std::clamp(box.right(), 0.F, 1.F);
    const float top = std::clamp(box.top(), 0.F, 1.F), bottom = std::clamp(box.bottom(), 0.F, 1.F);
    return {(left + right) / 2, (top + bottom) / 2, right - left, bottom - top};
}

}  // namespace

DetectionReport::DetectionReport(const Detections& found, std::span<const std::string> names)
    : names_(names) {
    for (const Box& box : found.boxes) objects_.push_back({box});
    for (int class_id = 0; class_id < std::ssize(found.by_class); ++class_id) {
        if (names[class_id].starts_with("dont_show")) continue;
        for (const Detection& detection : found.by_class[class_id]) {
            objects_[detection.box].claims.push_back({class_id, detection.score});
        }
    }
    std::erase_if(objects_, [](const Object& object) { return object.claims.empty(); });
    for (auto& [box, claims, track_id] : objects_) {
        const auto best = std::max_element(claims.begin(), claims.end(),
                                           [](const Claim& a, const Claim& b) { return a.score < b.score; });
        std::rotate(claims.begin(), best, best + 1);
    }
    std::stable_sort(objects_.begin(), objects_.end(),
                     [](const Object& a, const Object& b) { return a.box.left() < b.box.left(); });
}

std::string DetectionReport::listing(Size image, bool with_boxes) const {
    std::string text;
    for (const auto& [box, claims, track_id] : objects_) {
        for (const Claim& claim : claims) {
            text += fmt::format("{}: {:.0f}%{}\n", names_[claim.class_id], 100 * claim.score,
                                with_boxes ? pixel_text(box, image) : "");
        }
    }
    return text;
}

std::string DetectionReport::video_listing(Size image, bool with_boxes) const {
    std::string text;
    for (const auto& [box, claims, track_id] : objects_) {
        for (const Claim& claim : claims) {
            const bool is_first = &claim == claims.data();
            text += fmt::format("{}{}: {:.0f}% ", is_first ? "" : ", ", names_[claim.class_id],
                                100 * claim.score);
            if (is_first && track_id > 0) text += fmt::format("(track = {}) ", track_id);
        }
        text += (with_boxes ? pixel_text(visible_part(box), image) : "") + '\n';
    }
    return text;
}

// The layout is Darknet's to the byte, as scripts read this file line by line.
std::string DetectionReport::json_frame(int frame, std::string_view file) const {
    // Darknet's NMS leaves the boxes ordered by their last class, and then by its score.
    std::vector<Object> ordered = objects_;
    for (auto& [box, claims, track_id] : ordered) {
        std::sort(claims.begin(), claims.end(),
                  [](const Claim& a, const Claim& b) { return a.class_id < b.class_id; });
    }
    std::stable_sort(ordered.begin(), ordered.end(), [](const Object& a, const Object& b) {
        const Claim &first = a.claims.back(), &second = b.claims.back();
        return std::tie(first.class_id, first.score) > std::tie(second.class_id, second.score);
    });

    std::string entries;
    for (const auto& [box, claims, track_id] : ordered) {
        for (const Claim& claim : claims) {
            entries += fmt::format(
                R"({}  {{"class_id":{}, "name":{}, "relative_coordinates":{{"center_x":{:f}, "center_y":{:f}, )"
                R"("width":{:f}, "height":{:f}}}, "confidence":{:f}{}}})",
                entries.empty() ? "" : ", \n", claim.class_id, quote_for_json(names_[claim.class_id]), box.x,
                box.y, box.w, box.h, claim.score,
                track_id > 0 ? fmt::format(R"(, "track_id":{})", track_id) : "");
        }
    }
    return fmt::format("{{\n \"frame_id\":{}, \n{} \"objects\": [ \n{}\n ] \n}}", frame,
                       file.empty() ? "" : fmt::format(" \"filename\":{}, \n", quote_for_json(file)),
                       entries);
}

std::string DetectionReport::labels() const {
    std::string text;
    for (const auto& [box, claims, track_id] : objects_) {
        text +=
            fmt::format("{} {:.4f} {:.4f} {:.4f} {:.4f}\n", claims[0].class_id, box.x, box.y, box.w, box.h);
    }
    return text;
}

std::string DetectionReport::training_labels() const {
    constexpr float kLastDigit = 1e-6F;
    std::string text;
    for (const Object& object : objects_) {
        const auto [x, y, w, h] = visible_part(object.box);
        if (w >= kLastDigit && h >= kLastDigit)
            text += fmt::format("{} {:.6f} {:.6f} {:.6f} {:.6f}\n", object.claims[0].class_id, x, y, w, h);
    }
    return text;
}

void DetectionReport::draw(MutableImageView image, BoxStyle style) const {
    // The surest are drawn last, so that nothing covers them.
    std::vector<Object> ordered = objects_;
    std::stable_sort(ordered.begin(), ordered.end(),
                     [](const Object& a, const Object& b) { return a.claims[0].score < b.claims[0].score; });
    for (const auto& [box, claims, track_id] : ordered) {
        std::string label;
        for (const Claim& claim : claims) {
            label += fmt::format("{}{} {:.0f}%", label.empty() ? "" : ", ", names_[claim.class_id],
                                 100 * claim.score);
        }
        const Box part = visible_part(box);
        const Rect area = pixel_rect(part.x, part.y, part.w, part.h, image.size());
        if (area.empty()) continue;
        const Colour colour = class_colour(track_id > 0 ? track_id : claims[0].class_id);
        if (style == BoxStyle::thin) {
            // It must still show when a large photo is seen whole.
            draw_rectangle(image, area, colour, 1 + std::max(image.width, image.height) / 2500);
        } else {
            draw_labelled_box(image, area, track_id > 0 ? fmt::format("#{} {}", track_id, label) : label,
                              colour);
        }
    }
}

std::string json_frames(std::span<const std::string> frames) {
    std::string text = "[\n";
    for (size_t i = 0; i < frames.size(); ++i) text += (i > 0 ? ", \n" : "") + frames[i];
    return text + "\n]";
}

}  // namespace stoker
