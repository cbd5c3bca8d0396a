#pragma once

#include <cstdio>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

namespace stoker {

using Path = std::filesystem::path;

/// Our strings are UTF-8 on every system.
Path to_path(std::string_view utf8);
std::string to_text(const Path& path);

struct FileCloser {
    void operator()(std::FILE* file) const { std::fclose(file); }
};
using File = std::unique_ptr<std::FILE, FileCloser>;

/// Opens a file for binary reading, or throws an Error with the system's reason.
File open_for_reading(const Path& path);
std::string read_file(const Path& path);

/// Looks for a path that a user's file names: from the working directory, as Darknet does, then from
/// the folder of that file. A leading `~/` is the home folder.
std::optional<Path> find_path(std::string_view written, const Path& named_in);
Path expand_home(std::string_view written);

/// A pipe or a device, such as /dev/null.
bool is_stream(const Path& path);

/// Creates the folder if needed and proves that a file can be written there.
void prepare_folder(const Path& folder);

/// Writes beside the target and renames, so that the target is always either the old file or the new.
/// A link is followed, and a pipe or a device is written directly.
class AtomicFile {
public:
    /// `durable` also waits for the disk, which a power cut needs and a killed process does not.
    explicit AtomicFile(Path target, bool durable = true);
    AtomicFile(const AtomicFile&) = delete;
    AtomicFile& operator=(const AtomicFile&) = delete;
    /// Without commit(), removes what was written.
    ~AtomicFile();

    void write(const void* data, size_t bytes);
    void write(std::string_view text) { write(text.data(), text.size()); }
    void commit();

private:
    [[noreturn]] void fail_with_reason() const;

    Path target_;
    Path aside_;
    File file_;
    bool durable_;
};

void write_file(const Path& path, std::string_view content);

}  // namespace stoker
