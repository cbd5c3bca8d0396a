#include <algorithm>

#include "eval/html_text.h"
#include "eval/pixel_box.h"
#include "eval/report_parts.h"
#include "stoker/image/codec.h"
#include "stoker/image/transform.h"

namespace stoker::report {
namespace {

constexpr int kLongSide = 800, kQuality = 80;
/// Of each colour in one picture. An untrained network makes thousands.
constexpr int kMostMarks = 150;

std::string base64(std::string_view bytes) {
    constexpr std::string_view kDigits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    std::string text;
    for (size_t at = 0; at < bytes.size(); at += 3) {
        const std::string_view group = bytes.substr(at, 3);
        uint32_t bits = 0;
        for (size_t i = 0; i < 3; ++i)
            bits = bits << 8 | (i < group.size() ? static_cast<uint8_t>(group[i]) : 0);
        for (size_t i = 0; i < 4; ++i) text += i <= group.size() ? kDigits[bits >> (18 - 6 * i) & 63] : '=';
    }
    return text;
}

/// The picture as a data address, and its size.
std::pair<std::string, Size> embed(const Path& file) {
    const DecodedImage decoded =
        load_image(file, 3, {{2 * kLongSide, 2 * kLongSide}, {kLongSide, kLongSide}});
    const auto [width, height] = decoded.original;
    const double scale = std::min(1.0, static_cast<double>(kLongSide) / std::max(width, height));
    const Size size{std::clamp(static_cast<int>(width * scale), 1, decoded.image.width()),
                    std::clamp(static_cast<int>(height * scale), 1, decoded.image.height())};
    Image small(size, 3);
    resize_area(decoded.image.view(), small.mutable_view());
    std::string jpeg;
    encode_jpeg(small.view(), kQuality, jpeg);
    return {"data:image/jpeg;base64," + base64(jpeg), size};
}

const char* describe(Fate fate) {
    switch (fate) {
        case Fate::correct: return "correct";
        case Fate::duplicate: return "duplicate";
        case Fate::wrong_class: return "wrong class";
        case Fate::loose: return "loose box";
        case Fate::background: return "no label here";
        default: return "missed";
    }
}

/// The boxes are elements over the picture, so they stay sharp, can be hidden, and carry names in any script.
std::string boxes(std::vector<Mark> marks, std::span<const std::string> names) {
    std::map<std::string_view, int> counts;
    const auto kind = [](const Mark& mark) {
        return mark.fate == Fate::correct ? "good" : mark.fate == Fate::missed ? "miss" : "bad";
    };
    std::erase_if(marks, [&](const Mark& mark) { return ++counts[kind(mark)] > kMostMarks; });
    // Small ones lie on top, where the pointer can reach them.
    std::ranges::stable_sort(marks, std::greater(), [](const Mark& mark) { return mark.box.area(); });
    std::string html;
    for (const Mark& mark : marks) {
        const PixelBox box = PixelBox::clipped(mark.box, {100, 100});
        const std::string label =
            html_text(names[mark.class_id]) +
            (mark.fate == Fate::missed ? "" : fmt::format(" {:.0f}%", 100 * mark.score));
        html += fmt::format(
            R"(<div class="box {}{}" style="left:{:.2f}%;top:{:.2f}%;width:{:.2f}%;height:{:.2f}%" title="{}: {}"><bdi>{}</bdi></div>)"
            "\n",
            kind(mark), box.width() < 8 ? " narrow" : "", box.left, box.top, box.width(), box.height(), label,
            describe(mark.fate), label);
    }
    return html;
}

std::string picture(const ReportSources& sources, const MarkedImage& image) {
    try {
        const auto [address, size] = embed(sources.images.image_path(image.index));
        // An upright picture gets the height of a square one, not the width.
        return fmt::format("<div class=photo style=\"width:{:.1f}%\"><img alt=\"\" src=\"{}\">\n{}</div>",
                           std::min(100.0, 100.0 * size.width / size.height), address,
                           boxes(image.marks, sources.names));
    } catch (const Error& error) {
        return fmt::format("<p class=unreadable>{}</p>", html_text(error.what()));
    }
}

}  // namespace

std::string worst_images(const ReportSources& sources) {
    if (sources.mistakes.worst_images().empty()) return "<p>No image has a mistake.</p>\n";
    std::string html = R"(<input type=checkbox id=bad checked><label for=bad><i class=bad></i>false</label>
<input type=checkbox id=miss checked><label for=miss><i class=miss></i>missed</label>
<input type=checkbox id=good checked><label for=good><i class=good></i>correct</label>
<input type=checkbox id=names checked><label for=names>names</label>
<div class=gallery>
)";
    for (const MarkedImage& image : sources.mistakes.worst_images()) {
        html += fmt::format(
            "<figure>{}<figcaption><bdi>{}</bdi><span>{} false &middot; {} missed &middot; {} "
            "correct</span></figcaption></figure>\n",
            picture(sources, image), html_text(sources.images.written_path(image.index)),
            image.false_detections, image.missed, image.correct);
    }
    return html + "</div>\n";
}

}  // namespace stoker::report
