#include "eval/detection_tables.h"

#include <fmt/core.h>

#include <utility>

#include "eval/json_reports.h"
#include "eval/pixel_box.h"
#include "stoker/base/paths.h"
#include "stoker/base/unicode.h"

namespace stoker {
namespace {

/// A spreadsheet takes a cell that starts with = + - or @ for a formula, even in quotes, unless an apostrophe
/// comes first.
std::string text_cell(std::string_view text) {
    const size_t first = text.find_first_not_of(' ');
    const bool is_formula = first != std::string_view::npos &&
                            std::string_view("=+-@\t\r\n").find(text[first]) != std::string_view::npos;
    std::string cell = is_formula ? "\"'" : "\"";
    for (const char letter : to_valid_utf8(text)) cell.append(letter == '"' ? 2 : 1, letter);
    return cell + '"';
}

/// Calls action(box, claim) for each claim whose box has a part in the picture.
template <typename Action>
void for_each_claim(const DetectionReport& report, Size size, const Action& action) {
    for (const DetectionReport::Object& object : report.objects()) {
        const PixelBox box = PixelBox::clipped(object.box, size);
        if (box.area() <= 0) continue;
        for (const DetectionReport::Claim& claim : object.claims) action(box, claim);
    }
}

}  // namespace

CsvTable::CsvTable(Path file, std::span<const std::string> names)
    : path_(std::move(file)), file_(path_, false), names_(names) {
    file_.write("filename,width,height,class,xmin,ymin,xmax,ymax,score\n");
}

void CsvTable::add(const std::string& picture, Size size, const DetectionReport& report) {
    const std::string name = text_cell(picture);
    for_each_claim(report, size, [&](const PixelBox& box, const DetectionReport::Claim& claim) {
        file_.write(fmt::format("{},{},{},{},{:.2f},{:.2f},{:.2f},{:.2f},{:.4f}\n", name, size.width,
                                size.height, text_cell(names_[claim.class_id]), box.left, box.top, box.right,
                                box.bottom, claim.score));
    });
}

void CsvTable::commit(const OutputRecord& record) {
    record.replace(path_, [&] { file_.commit(); });
}

CocoTable::CocoTable(Path file, std::span<const std::string> names)
    : path_(std::move(file)), real_folder_(real_path(path_.parent_path())), file_(path_, false) {
    file_.write(R"({"info":{"description":"Detections by Stoker"},)"
                "\n"
                R"("categories":[)");
    for (size_t i = 0; i < names.size(); ++i)
        file_.write(
            fmt::format("{}\n"
                        R"({{"id":{},"name":{}}})",
                        i > 0 ? "," : "", i + 1, quote_for_json(names[i])));
    file_.write("\n],\n\"annotations\":[");
}

void CocoTable::add(const std::string& picture, Size size, const DetectionReport& report) {
    const Path path = expand_home(picture);
    const Path relative = (real_path(path.parent_path()) / path.filename()).lexically_proximate(real_folder_);
    ++image_count_;
    images_ += fmt::format(
        "{}\n"
        R"({{"id":{},"file_name":{},"width":{},"height":{}}})",
        image_count_ > 1 ? "," : "", image_count_, quote_for_json(to_text(relative)), size.width,
        size.height);
    for_each_claim(report, size, [&](const PixelBox& box, const DetectionReport::Claim& claim) {
        ++annotation_count_;
        file_.write(fmt::format(
            "{}\n"
            R"({{"id":{},"image_id":{},"category_id":{},"bbox":[{:.2f},{:.2f},{:.2f},{:.2f}],"area":{:.2f},)"
            R"("iscrowd":0,"score":{:.4f}}})",
            annotation_count_ > 1 ? "," : "", annotation_count_, image_count_, claim.class_id + 1, box.left,
            box.top, box.width(), box.height(), box.area(), claim.score));
    });
}

void CocoTable::commit(const OutputRecord& record) {
    file_.write("\n],\n\"images\":[");
    file_.write(images_);
    file_.write("\n]}\n");
    record.replace(path_, [&] { file_.commit(); });
}

}  // namespace stoker
