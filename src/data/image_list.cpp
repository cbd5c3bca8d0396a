// The layouts with a label file for each image: lists and folders, with .txt or VOC .xml labels.

#include <algorithm>

#include "data/labels.h"
#include "data/voc.h"
#include "stoker/base/fields.h"
#include "stoker/base/path_finder.h"
#include "stoker/base/text.h"
#include "stoker/base/text_reader.h"
#include "stoker/image/probe.h"

namespace stoker {
namespace fs = std::filesystem;
namespace {

/// With some that no build decodes, so that they are named rather than passed over.
constexpr std::array<std::string_view, 15> kImageExtensions = {".jpg",  ".jpeg", ".png",  ".bmp",  ".tif",
                                                               ".tiff", ".webp", ".jfif", ".jpe",  ".ppm",
                                                               ".pgm",  ".gif",  ".heic", ".heif", ".avif"};

bool is_image_name(const Path& path) {
    return std::ranges::find(kImageExtensions, extension_of(path)) != kImageExtensions.end();
}

struct FolderContent {
    std::vector<std::string> images, xml_files;
    std::set<Path> visited;  ///< Links may lead in circles.

    void scan(const Path& folder) {
        std::error_code error, ignored;
        if (!visited.insert(fs::canonical(folder, ignored)).second) return;
        std::vector<Path> folders;
        for (fs::directory_iterator entry(folder, error), end; !error && entry != end;
             entry.increment(error)) {
            const std::string name = to_text(entry->path().filename());
            if (name.starts_with('.') || name == "__MACOSX" || name == "SegmentationClass" ||
                name == "SegmentationObject")
                continue;
            if (entry->is_directory(ignored)) {
                folders.push_back(entry->path());
            } else if (is_image_name(entry->path())) {
                images.push_back(to_text(entry->path()));
            } else if (extension_of(entry->path()) == ".xml") {
                xml_files.push_back(to_text(entry->path()));
            }
        }
        if (error) fail("{}: the folder cannot be read: {}", to_text(folder), error.message());
        std::ranges::sort(folders);
        for (const Path& inner : folders) scan(inner);
    }
};

std::vector<std::string> files_in(const Path& folder) {
    FolderContent content;
    content.scan(folder);
    std::vector<std::string> files = std::move(content.images.empty() ? content.xml_files : content.images);
    std::ranges::sort(files);
    return files;
}

class ListReader {
public:
    explicit ListReader(const Path& source)
        : source_(source), name_(to_text(source)), finder_(PathFinder::named_in(source)) {}

    /// `line` is 0 for a file that a folder holds.
    void add(std::string_view written, int line, size_t position, DatasetBuilder& builder) const {
        std::optional<Path> image = line == 0 ? to_path(written) : find_entry(written);
        std::optional<Path> xml;
        if (image && extension_of(*image) == ".xml") xml = std::exchange(image, std::nullopt);
        const DatasetOptions& options = builder.options();
        if (!image && !xml && !options.labels_only) {
            builder.faults().add(
                Fault::missing_image, to_valid_utf8(written.substr(0, 500)),
                fmt::format("not found from the working directory or from the folder of {}:{}", name_, line));
            return;
        }
        const std::string found = image ? to_text(*image) : respell_path(written);
        if (!xml && options.images_only) return builder.end_image(found, written, position);

        std::optional<Path> text = xml ? std::nullopt : find_labels(found, image.has_value(), ".txt");
        if (!xml && !text) xml = find_labels(found, image.has_value(), ".xml");
        try {
            if (xml) return add_voc(*xml, image, written, position, builder);
            if (text) {
                parse_labels(read_text(*text), to_text(*text), builder);
            } else {
                builder.faults().add(Fault::missing_labels, darknet_label_path(found), "not found");
            }
            builder.end_image(found, written, position);
        } catch (const Error& error) {
            // As a background, the image would teach that its objects are none.
            const Finding finding = Finding::from(error);
            builder.faults().add(Fault::unreadable_labels, finding.where.text(), finding.message);
        }
    }

private:
    std::optional<Path> find_entry(std::string_view written) const {
        if (auto path = finder_.find(written)) return path;
        // VOC's ImageSets/Main/train.txt has bare names.
        if (is_image_name(to_path(written))) return std::nullopt;
        const Path folder = source_.parent_path();
        for (const char* root : {"../..", "..", "."}) {
            Path xml = folder / root / "Annotations" / to_path(unquote(written) + ".xml");
            if (path_exists(xml)) return xml.lexically_normal();
        }
        return std::nullopt;
    }

    std::optional<Path> find_labels(const std::string& image, bool exists, std::string_view extension) const {
        std::optional<Path> path = labels_.find(image, extension);
        if (path || exists) return path;
        return labels_.find(to_text(source_.parent_path() / to_path(image)), extension);
    }

    /// The file's own name comes first: <filename> is stale wherever files were renamed.
    std::optional<Path> find_image_of(const Path& xml, const VocFile& voc) const {
        std::error_code ignored;
        const Path folder = fs::absolute(xml, ignored).lexically_normal().parent_path();
        std::vector<Path> folders{folder};
        for (const char* images : {"JPEGImages", "images", "Images"}) {
            // Annotations/a/b.xml has JPEGImages/a/b.jpg.
            folders.push_back(folder.parent_path() / images);
            folders.push_back(folder.parent_path().parent_path() / images / folder.filename());
        }
        folders.push_back(folder.parent_path());
        const Path given = to_path(respell_path(voc.image_name)).filename();
        std::vector<Path> names{xml.stem().concat(given.extension().native())};
        for (const std::string_view extension : kImageExtensions)
            names.push_back(xml.stem().concat(extension));
        names.push_back(given);
        std::erase_if(names, [](const Path& name) { return !is_image_name(name); });
        std::erase_if(folders, [](const Path& place) { return !is_folder(place); });
        for (const Path& name : names) {
            for (const Path& place : folders) {
                if (Path path = place / name; path_exists(path)) return path;
            }
            for (const Path& place : folders) {
                if (auto path = finder_.find(to_text(place / name))) return path;
            }
        }
        return std::nullopt;
    }

    void add_voc(const Path& xml, std::optional<Path> image, std::string_view written, size_t position,
                 DatasetBuilder& builder) const {
        const DatasetOptions& options = builder.options();
        const std::string file = to_text(xml);
        builder.set_layout(Layout::voc);
        VocFile voc = parse_voc(read_text(xml, kMaxTextBytes, kMaxTextBytes), file);
        const bool image_is_listed = image.has_value();
        if (!image) image = find_image_of(xml, voc);
        if (!image && !options.labels_only) {
            return builder.faults().add(Fault::missing_image, file,
                                        "no image of this name lies beside it, in JPEGImages or in images");
        }
        if (options.images_only) voc.objects.clear();
        // Some labelling tools write a size of 0.
        if (voc.size.width == 0 && image) voc.size = probe_image(*image).size;
        if (voc.size.width == 0 && !voc.objects.empty())
            fail("{}: it gives no <size>, and the image has none that can be read", file);

        for (const VocObject& object : voc.objects) {
            const LabelPlace place{file, object.line};
            if (!object.fault.empty()) {
                builder.faults().add(Fault::bad_line, place.text(), object.fault);
            } else if (options.class_names.empty()) {
                builder.names_met.insert(object.name);
            } else if (const auto class_id = find_class(options.class_names, object.name)) {
                const auto [left, top, right, bottom] = object.corners;
                Label label{.class_id = static_cast<double>(*class_id), .ignored = object.difficult};
                label.set_box(left, top, right - left, bottom - top, voc.size);
                builder.add_label(label, place);
            } else {
                builder.faults().add(Fault::unknown_class, place.text(),
                                     fmt::format("`{:.60}`", object.name));
            }
        }
        const std::string found = image ? to_text(*image) : file;
        builder.end_image(found, image_is_listed ? written : found, position, voc.size);
    }

    Path source_;
    std::string name_;
    PathFinder finder_;
    LabelFinder labels_;
};

}  // namespace

void read_image_list(const Path& source, DatasetBuilder& builder) {
    const ListReader reader(source);
    if (is_folder(source) || extension_of(source) == ".xml") {
        const std::vector<std::string> files =
            is_folder(source) ? files_in(source) : std::vector{to_text(source)};
        return builder.add_in_parallel(
            files.size(), [&](DatasetBuilder& part, size_t i) { reader.add(files[i], 0, i, part); });
    }
    const std::string text = read_text(source, kMaxListBytes, kMaxLineBytes);
    std::vector<std::pair<std::string_view, int>> entries;
    for_each_line(text, [&](std::string_view line, int number) {
        line = trim(line);
        const bool is_comment = line.starts_with('#') && !find_path(line, source);
        if (!is_comment && line.find_first_not_of("\",; \t\xa0") != std::string_view::npos)
            entries.emplace_back(line, number);
    });
    builder.add_in_parallel(entries.size(), [&](DatasetBuilder& part, size_t i) {
        reader.add(entries[i].first, entries[i].second, i, part);
    });
}

}  // namespace stoker
