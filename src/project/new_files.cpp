#include "project/new_files.h"

#include "stoker/base/error.h"
#include "stoker/base/progress_bar.h"

namespace stoker {
namespace fs = std::filesystem;

bool NewFiles::Planned::is_done() const {
    std::error_code ignored;
    if (!fs::is_regular_file(path, ignored)) return false;
    if (original.empty()) return read_file(path) == content;
    return fs::equivalent(path, original, ignored) || read_file(path) == read_file(original);
}

void NewFiles::Planned::make() const {
    std::error_code error;
    if (path.has_parent_path()) fs::create_directories(path.parent_path(), error);
    if (error) fail("{}: the folder cannot be created: {}", to_text(path.parent_path()), error.message());
    if (original.empty()) return write_file(path, content);
    fs::create_symlink(original, path, error);
    if (error) write_file(path, read_file(original));
}

void NewFiles::write() const {
    std::vector<const Planned*> missing;
    for (const Planned& file : files_) {
        std::error_code ignored;
        if (!fs::exists(fs::symlink_status(file.path, ignored))) {
            missing.push_back(&file);
        } else if (!file.is_done()) {
            fail(
                "{} exists with another content, so nothing was written. Move it, or give another -name or "
                "-out.",
                to_text(file.path));
        }
    }
    ProgressBar progress("Writing the project", missing.size());
    for (size_t i = 0; i < missing.size(); ++i) {
        missing[i]->make();
        progress.show(i + 1);
    }
}

}  // namespace stoker
