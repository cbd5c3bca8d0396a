#include "stoker/eval/result_folder.h"

#include <utility>

#include "eval/detection_tables.h"
#include "eval/file_names.h"
#include "stoker/base/error.h"
#include "stoker/base/file_system.h"
#include "stoker/base/path_finder.h"
#include "stoker/eval/result_names.h"
#include "stoker/image/codec.h"

namespace stoker {
namespace {

constexpr const char* kCocoFile = "detections.json";
constexpr const char* kCsvFile = "detections.csv";
constexpr int kJpegQuality = 92;

}  // namespace

std::vector<Path> ResultOptions::tables() const {
    std::vector<Path> files;
    if (coco) files.push_back(folder / kCocoFile);
    if (csv) files.push_back(folder / kCsvFile);
    return files;
}

ResultFolder::ResultFolder(ResultOptions options, std::span<const std::string> names)
    : options_(std::move(options)), record_(options_.folder), class_folders_(class_folder_names(names)) {
    const Path& folder = options_.folder;
    refuse_dangling_link(folder);
    prepare_folder(folder);
    // The marker would hide whatever else the user keeps there.
    if (list_folder(folder).empty()) {
        write_file(folder / kResultsMarker,
                   "This folder holds a detector's results, so Stoker looks for no photos in it.\n");
    }
    if (options_.coco) coco_ = std::make_unique<CocoTable>(folder / kCocoFile, names);
    if (options_.csv) csv_ = std::make_unique<CsvTable>(folder / kCsvFile, names);
}

ResultFolder::~ResultFolder() = default;

void ResultFolder::save(ImageView pixels, const Path& file) const {
    std::string bytes;
    try {
        encode_jpeg(pixels, kJpegQuality, bytes);
    } catch (const Error& error) {
        fail("{}: cannot be written: {}", to_text(file), error.what());
    }
    // Another thread may be making the same folder.
    if (const std::error_code error = make_folders(file.parent_path());
        error && !is_folder(file.parent_path()))
        fail("{}: the folder cannot be made: {}", to_text(file.parent_path()), error.message());
    record_.write(file, bytes);
}

void ResultFolder::write_pictures(const std::string& name, const DetectionReport& report,
                                  MutableImageView pixels) const {
    if (options_.crops) {
        int serial = 0;
        for (const DetectionReport::Object& object : report.objects()) {
            const Box& box = object.box;
            const Rect area = pixel_rect(box.x, box.y, box.w, box.h, pixels.size());
            if (area.empty()) continue;
            const std::string& class_folder = class_folders_[object.claims[0].class_id];
            save(pixels.crop(area), options_.folder / to_path(fmt::format("{}/{}/{}_{}.jpg", kCropsSubfolder,
                                                                          class_folder, name, ++serial)));
        }
    }
    if (!options_.pictures) return;
    report.draw(pixels, options_.style);
    save(pixels, options_.folder / to_path(name + ".jpg"));
}

void ResultFolder::add_to_tables(const std::string& picture, Size size, const DetectionReport& report) {
    if (coco_) coco_->add(picture, size, report);
    if (csv_) csv_->add(picture, size, report);
}

void ResultFolder::commit_tables() {
    if (coco_) coco_->commit(record_);
    if (csv_) csv_->commit(record_);
}

}  // namespace stoker
