#include "stoker/base/files.h"

#include <array>
#include <atomic>
#include <cerrno>

#include "base/platform.h"
#include "stoker/base/error.h"

namespace stoker {
namespace fs = std::filesystem;
namespace {

std::string system_reason() {
    return std::generic_category().message(errno);
}

}  // namespace

Path to_path(std::string_view utf8) {
    return std::u8string(utf8.begin(), utf8.end());
}

std::string to_text(const Path& path) {
    const std::u8string utf8 = path.u8string();
    return {utf8.begin(), utf8.end()};
}

File open_for_reading(const Path& path) {
    File file(platform::open_file(path, "rb"));
    if (!file) fail("{}: cannot be opened: {}", to_text(path), system_reason());
    return file;
}

std::string read_file(const Path& path) {
    const File file = open_for_reading(path);
    std::string content;
    std::array<char, 65536> block;
    while (const size_t count = std::fread(block.data(), 1, block.size(), file.get())) {
        content.append(block.data(), count);
    }
    if (std::ferror(file.get()) != 0) fail("{}: cannot be read: {}", to_text(path), system_reason());
    return content;
}

Path expand_home(std::string_view written) {
    if (written == "~" || written.starts_with("~/")) {
        const std::optional<Path> home = platform::home_folder();
        if (!home) fail("{}: the home folder is unknown; write the path in full", written);
        return written.size() > 2 ? *home / to_path(written.substr(2)) : *home;
    }
    return to_path(written);
}

std::optional<Path> find_path(std::string_view written, const Path& named_in) {
    std::error_code ignored;
    Path path = expand_home(written);
    if (fs::exists(path, ignored)) return path;
    if (path.empty() || path.is_absolute()) return std::nullopt;
    path = named_in.parent_path() / path;
    if (fs::exists(path, ignored)) return path;
    return std::nullopt;
}

bool is_stream(const Path& path) {
    std::error_code ignored;
    return fs::is_other(path, ignored);
}

void prepare_folder(const Path& folder) {
    std::error_code error;
    fs::create_directories(folder, error);
    if (error) fail("{}: the folder cannot be created: {}", to_text(folder), error.message());
    const AtomicFile probe(folder / "write-test");
}

AtomicFile::AtomicFile(Path target, bool durable) : target_(std::move(target)), durable_(durable) {
    static std::atomic<unsigned> serial = 0;
    if (is_stream(target_)) {
        durable_ = false;
    } else {
        std::error_code error;
        if (Path linked = fs::canonical(target_, error); !error) target_ = std::move(linked);
        aside_ = target_;
        aside_ += fmt::format(".{}-{}.tmp", platform::process_id(), serial++);
    }
    file_.reset(platform::open_file(aside_.empty() ? target_ : aside_, "wb"));
    if (!file_) fail_with_reason();
}

AtomicFile::~AtomicFile() {
    file_.reset();
    std::error_code ignored;
    if (!aside_.empty()) fs::remove(aside_, ignored);
}

void AtomicFile::write(const void* data, size_t bytes) {
    if (bytes > 0 && std::fwrite(data, 1, bytes, file_.get()) != bytes) fail_with_reason();
}

void AtomicFile::commit() {
    if (std::fflush(file_.get()) != 0 || (durable_ && !platform::flush_to_disk(file_.get())))
        fail_with_reason();
    if (std::fclose(file_.release()) != 0) fail_with_reason();
    if (aside_.empty()) return;
    std::error_code error;
    fs::rename(aside_, target_, error);
    if (error) fail("{}: cannot be written: {}", to_text(target_), error.message());
    aside_.clear();
}

void AtomicFile::fail_with_reason() const {
    const std::string reason = system_reason();
    fail("{}: cannot be written: {}", to_text(target_), reason);
}

void write_file(const Path& path, std::string_view content) {
    AtomicFile file(path, false);
    file.write(content);
    file.commit();
}

}  // namespace stoker
