#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "base/platform.h"
#include "stoker/base/file_system.h"

namespace stoker {
namespace fs = std::filesystem;

FileInfo file_info(const Path& path) {
    struct stat status {};
    if (stat(path.c_str(), &status) != 0) return {.error = {errno, std::generic_category()}};
    if (S_ISDIR(status.st_mode))
        return {.kind = FileKind::folder, .error = std::make_error_code(std::errc::is_a_directory)};
    if (!S_ISREG(status.st_mode))
        return {.kind = FileKind::stream, .error = std::make_error_code(std::errc::not_supported)};
    const std::chrono::seconds seconds(
        std::clamp<int64_t>(status.st_mtim.tv_sec, -platform::kFarthestSecond, platform::kFarthestSecond));
    return {FileKind::file, static_cast<uint64_t>(status.st_size),
            std::chrono::sys_seconds(seconds) + std::chrono::nanoseconds(status.st_mtim.tv_nsec)};
}

bool is_link(const Path& path) {
    std::error_code ignored;
    return fs::is_symlink(path, ignored);
}

bool same_file(const Path& a, const Path& b) {
    std::error_code absent;
    return fs::equivalent(a, b, absent);
}

bool is_standard_input(const Path& path) {
    return same_file(path, "/dev/stdin");
}

std::optional<uint64_t> free_space(const Path& folder) {
    std::error_code error;
    const uint64_t bytes = fs::space(folder, error).available;
    return error ? std::nullopt : std::optional(bytes);
}

std::error_code scan_folder(const Path& folder, std::vector<FolderEntry>& entries) {
    std::error_code error, ignored;
    for (fs::directory_iterator entry(folder, error), end; !error && entry != end; entry.increment(error))
        entries.push_back({entry->path().filename(), entry->is_directory(ignored)});
    return error;
}

std::error_code make_folders(const Path& folder) {
    std::error_code error;
    fs::create_directories(folder, error);
    return error;
}

std::error_code rename_file(const Path& from, const Path& to, std::chrono::milliseconds /*patience*/) {
    std::error_code error;
    fs::rename(from, to, error);
    return error;
}

void flush_folder_of(const Path& file) {
    const Path path = file.has_parent_path() ? file.parent_path() : ".";
    const int folder = open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0) return;
    std::ignore = fsync(folder);  // some file systems cannot, and the file is in place all the same
    close(folder);
}

bool remove_file(const Path& path) {
    std::error_code error;
    fs::remove(path, error);
    return !error;
}

std::error_code duplicate_file(const Path& file, const Path& name) {
    std::error_code error;
    fs::create_hard_link(file, name, error);
    if (error) fs::copy_file(file, name, error);
    return error;
}

std::error_code link_file(const Path& original, const Path& link) {
    std::error_code error;
    fs::create_symlink(original, link, error);
    return error;
}

bool seek_to(std::FILE* file, uint64_t offset) {
    return fseeko(file, static_cast<off_t>(offset), SEEK_SET) == 0;
}

File platform::open_file(const Path& path, Access access, std::error_code& error) {
    File file(std::fopen(path.c_str(), access == Access::read    ? "rb"
                                       : access == Access::write ? "wb"
                                                                 : "ab"));
    error.assign(file ? 0 : errno, std::generic_category());
    return file;
}

bool platform::flush_to_disk(std::FILE* file) {
    // Some network and FUSE file systems cannot sync at all; that is no reason to lose the file.
    return fsync(fileno(file)) == 0 || errno == EINVAL || errno == ENOTSUP;
}

void platform::cut_file(const Path& path, uint64_t bytes) {
    std::error_code ignored;
    fs::resize_file(path, bytes, ignored);
}

}  // namespace stoker
