#include "stoker/base/paths.h"

namespace stoker {
namespace fs = std::filesystem;

Path to_path(std::string_view utf8) {
    return utf8;
}

std::string to_text(const Path& path) {
    return path.native();
}

bool is_absolute(const Path& path) {
    return path.is_absolute();
}

Path absolute_path(const Path& path) {
    std::error_code ignored;
    return path.empty() ? fs::current_path(ignored) : fs::absolute(path, ignored);
}

Path normal_path(const Path& path) {
    return path.lexically_normal();
}

Path real_path(const Path& path) {
    std::error_code error;
    const Path whole = absolute_path(path);
    Path real = fs::canonical(whole, error);
    if (error) real = fs::weakly_canonical(whole, error);
    return error ? whole : real;
}

std::string comparable_name(const Path& path) {
    return path.native();
}

std::string verbatim_text(const Path& path) {
    return path.native();
}

std::string name_for_library(const Path& path) {
    return absolute_path(path).native();
}

}  // namespace stoker
