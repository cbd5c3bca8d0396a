#include "stoker/eval/result_files.h"

#include <algorithm>
#include <charconv>
#include <map>

#include "eval/file_names.h"
#include "eval/pixel_box.h"
#include "stoker/base/console.h"
#include "stoker/base/text.h"

namespace stoker {
namespace {

/// The file's name up to its first dot.
std::string voc_image_id(const Dataset& images, size_t image) {
    const std::string name = to_text(images.image_path(image).filename());
    return name.substr(0, name.find('.'));
}

template <typename Id>
void warn_of_shared_ids(const Dataset& images, Id (*id_of)(const Dataset&, size_t), const char* advice) {
    std::map<Id, size_t> seen;
    for (size_t image = 0; image < images.size(); ++image) {
        const auto [first, is_new] = seen.emplace(id_of(images, image), image);
        if (is_new) continue;
        return print_warning("{} and {} both get the id {}, so their results cannot be told apart. {}",
                             images.written_path(first->second), images.written_path(image), first->first,
                             advice);
    }
}

std::vector<Path> class_files(const Path& prefix, std::span<const std::string> names) {
    std::vector<Path> files;
    for (const std::string& safe : class_name_parts(names)) {
        const size_t class_id = files.size();
        files.push_back(to_path(to_text(prefix) + safe + ".txt"));
        if (safe != names[class_id])
            print_note("The results of class {} go to {}", class_id, to_text(files.back()));
    }
    return files;
}

/// Keeps the text in memory, since there can be more classes than a process may have open files.
class VocResults : public ResultFiles {
public:
    VocResults(const Path& prefix, const Dataset& images, std::span<const std::string> names)
        : images_(images), files_(class_files(prefix, names)), texts_(names.size()) {
        for (const Path& file : files_) const AtomicFile proof_that_it_can_be_written(file);
        warn_of_shared_ids(images, voc_image_id, "An id is the file's name up to its first dot.");
    }

    std::vector<Path> paths() const override { return files_; }

    std::vector<std::string> format(size_t image, Size size, const Detections& found) const override {
        const double first = images_.first_pixel();
        const std::string id = voc_image_id(images_, image);
        std::vector<std::string> texts(files_.size());
        for (size_t class_id = 0; class_id < texts.size(); ++class_id) {
            for (const Detection& detection : found.by_class[class_id]) {
                const PixelBox box = PixelBox::clipped(found.boxes[detection.box], size, first);
                texts[class_id] += fmt::format("{} {:f} {:f} {:f} {:f} {:f}\n", id, detection.score, box.left,
                                               box.top, box.right, box.bottom);
            }
        }
        return texts;
    }

    void append(const std::vector<std::string>& texts) override {
        for (size_t i = 0; i < texts.size(); ++i) texts_[i] += texts[i];
    }

    void commit(const OutputRecord& record) override {
        for (size_t i = 0; i < files_.size(); ++i) record.write(files_[i], texts_[i]);
    }

private:
    const Dataset& images_;
    std::vector<Path> files_;
    std::vector<std::string> texts_;
};

/// Darknet gives any model COCO's own ids, of which ten are unused. They run out after 80 classes.
std::vector<int64_t> default_category_ids(int classes) {
    constexpr std::array kUnused{12, 26, 29, 30, 45, 66, 68, 69, 71, 83};
    std::vector<int64_t> ids;
    for (int id = 1; std::ssize(ids) < classes; ++id) {
        if (classes > 80 || !std::ranges::binary_search(kUnused, id)) ids.push_back(id);
    }
    return ids;
}

/// Darknet's layout, to the byte. It holds only numbers, and fmt writes a record in 0.7 µs where
/// nlohmann/json takes 1.7.
class CocoResults : public ResultFiles {
public:
    CocoResults(const Path& file, const Dataset& images, int classes)
        : images_(images),
          categories_(images.category_ids().begin(), images.category_ids().end()),
          path_(file),
          file_(file, false) {
        if (categories_.empty()) categories_ = default_category_ids(classes);
        warn_of_shared_ids(images, coco_image_id, "Number the files, or give a COCO JSON file as `valid`.");
        file_.write("[");
    }

    std::vector<Path> paths() const override { return {path_}; }

    std::vector<std::string> format(size_t image, Size size, const Detections& found) const override {
        const int64_t id = coco_image_id(images_, image);
        std::string text;
        for (size_t class_id = 0; class_id < std::min(categories_.size(), found.by_class.size());
             ++class_id) {
            if (categories_[class_id] < 0) continue;  // The JSON lacks this class.
            for (const Detection& detection : found.by_class[class_id]) {
                const PixelBox box = PixelBox::clipped(found.boxes[detection.box], size);
                text += fmt::format(
                    ",\n"
                    R"({{"image_id":{}, "category_id":{}, "bbox":[{:f}, {:f}, {:f}, {:f}], "score":{:f}}})",
                    id, categories_[class_id], box.left, box.top, box.width(), box.height(), detection.score);
            }
        }
        return {text};
    }

    void append(const std::vector<std::string>& texts) override {
        if (texts[0].empty()) return;
        file_.write(std::string_view(texts[0]).substr(is_empty_ ? 1 : 0));
        is_empty_ = false;
    }

    void commit(const OutputRecord& record) override {
        file_.write("\n]\n");
        record.replace(path_, [&] { file_.commit(); });
    }

private:
    const Dataset& images_;
    std::vector<int64_t> categories_;
    Path path_;
    AtomicFile file_;
    bool is_empty_ = true;
};

}  // namespace

int64_t coco_image_id(const Dataset& images, size_t image) {
    if (const std::optional<int64_t> id = images.image_id(image)) return *id;
    const std::string name = voc_image_id(images, image);
    // COCO 2014's names are like COCO_val2014_000000000042.
    const size_t start = name.find_first_of("0123456789") == 0 ? 0 : name.find_last_not_of("0123456789") + 1;
    int64_t id = 0;
    std::from_chars(name.data() + start, name.data() + name.size(), id);
    return id;
}

std::unique_ptr<ResultFiles> make_voc_results(const Path& prefix, const Dataset& images,
                                              std::span<const std::string> names) {
    return std::make_unique<VocResults>(prefix, images, names);
}

std::unique_ptr<ResultFiles> make_coco_results(const Path& file, const Dataset& images, int classes) {
    return std::make_unique<CocoResults>(file, images, classes);
}

}  // namespace stoker
