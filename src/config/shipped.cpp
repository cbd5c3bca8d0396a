#include "stoker/config/shipped.h"

#include <array>

#include "stoker/base/files.h"

namespace stoker {
namespace {

struct ShippedFile {
    std::string_view path, content;
};

#include "shipped_files.inc"

}  // namespace

std::optional<std::string_view> shipped_file(std::string_view path) {
    for (const ShippedFile& file : kShippedFiles) {
        if (file.path == path) return file.content;
    }
    return std::nullopt;
}

std::vector<std::string> shipped_models() {
    std::vector<std::string> models;
    for (const ShippedFile& file : kShippedFiles) {
        if (file.path.ends_with(".cfg")) models.push_back(to_text(to_path(file.path).stem()));
    }
    return models;
}

}  // namespace stoker
