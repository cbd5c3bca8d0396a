#include <algorithm>

#include "data/labels.h"
#include "stoker/base/text.h"

namespace stoker {
namespace {

constexpr size_t kNowhere = std::string::npos;

std::string with_slashes(std::string_view path) {
    std::string text(path);
    std::ranges::replace(text, '\\', '/');
    return text;
}

std::string beside(std::string_view image) {
    image = trim(image);
    const size_t mark = image.find_last_of("./\\");
    return std::string(mark != kNowhere && image[mark] == '.' ? image.substr(0, mark) : image) + ".txt";
}

/// a/images/b/c.jpg has a/labels/b/c.txt. Only a folder named `images` counts: from any other, a picture
/// could take the labels of a namesake.
std::string in_labels_folder(std::string_view image) {
    std::error_code ignored;
    const Path path = std::filesystem::absolute(to_path(beside(image)), ignored).lexically_normal();
    std::string mirrored = to_text(path);
    const size_t images = with_slashes(mirrored).rfind("/images/");
    if (images != kNowhere) mirrored.replace(images + 1, 6, "labels");
    return mirrored;
}

std::optional<Path> existing(std::string_view text) {
    std::error_code ignored;
    Path path = to_path(text);
    if (!std::filesystem::exists(path, ignored)) return std::nullopt;
    return path;
}

}  // namespace

std::string darknet_label_path(std::string_view image) {
    std::string path = beside(image);
    for (const std::string_view folders : {"/JPEGImages/", "/images/train2014/", "/images/val2014/",
                                           "/images/train2017/", "/images/val2017/"}) {
        const size_t at = with_slashes(path).find(folders);
        if (at != kNowhere) path.replace(at + 1, folders.find('/', 1) - 1, "labels");
    }
    return path;
}

std::optional<Path> find_labels(std::string_view image) {
    if (auto path = existing(darknet_label_path(image))) return path;
    if (auto path = existing(beside(image))) return path;
    return existing(in_labels_folder(image));
}

Path label_path_for(const Path& image) {
    const std::string text = to_text(image);
    return find_labels(text).value_or(to_path(darknet_label_path(text)));
}

}  // namespace stoker
