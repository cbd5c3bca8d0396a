#include "stoker/base/outputs.h"

#include <map>
#include <mutex>
#include <string>
#include <unordered_set>
#include <utility>

#include "stoker/base/bytes.h"
#include "stoker/base/console.h"
#include "stoker/base/file_system.h"
#include "stoker/base/path_finder.h"
#include "stoker/base/paths.h"
#include "stoker/base/text.h"

namespace stoker {
namespace {

constexpr size_t kBlockBytes = size_t{1} << 16;

void for_each_block(const Path& path, const std::function<void(std::string_view)>& action) {
    const File file = open_for_reading(path);
    std::string block(kBlockBytes, '\0');
    while (const size_t count = std::fread(block.data(), 1, block.size(), file.get()))
        action({block.data(), count});
    if (std::ferror(file.get()) != 0) fail("{}: cannot be read", to_text(path));
}

std::string checksum_of_file(const Path& path) {
    uint64_t hash = 0;
    for_each_block(path, [&](std::string_view block) { hash = hash_bytes(block, hash); });
    return fmt::format("{:016x}", hash);
}

std::string checksum_of_content(std::string_view content) {
    uint64_t hash = 0;
    for (size_t at = 0; at < content.size(); at += kBlockBytes)
        hash = hash_bytes(content.substr(at, kBlockBytes), hash);
    return fmt::format("{:016x}", hash);
}

/// Stands in the record for the checksum of a file that grows.
constexpr std::string_view kLog = "log";

/// Lines of `CHECKSUM NAME`, which several processes may append. A line that is lost costs only a needless
/// copy, so no failure here is an error.
class RecordFile {
public:
    explicit RecordFile(Path file) : file_(std::move(file)) { read(); }

    bool has(std::string_view checksum, const Path& output) {
        const std::scoped_lock lock(mutex_);
        const std::string line = line_for(checksum, output);
        if (!lines_.contains(line) && file_info(file_).bytes != bytes_) read();
        return lines_.contains(line);
    }

    void add(std::string_view checksum, const Path& output) {
        const std::scoped_lock lock(mutex_);
        const std::string line = line_for(checksum, output);
        if (lines_.contains(line)) return;
        // A camera's frames never end. Those that are not held here look like another process's to has().
        constexpr size_t kMostLinesHeld = 10'000;
        const bool is_held = lines_.size() < kMostLinesHeld;
        if (is_held) lines_.insert(line);
        try {
            const std::string text = fmt::format("{}{}\n", bytes_ == 0 ? kHeading : "", line);
            append_to_file(file_, text);
            if (is_held) bytes_ += text.size();
        } catch (const Error&) {
            return;
        }
    }

private:
    static constexpr std::string_view kHeading =
        "# The files that Stoker wrote, and so may replace without keeping a copy. It is safe to delete "
        "this.\n";

    /// The name is relative, so that a project can be moved.
    std::string line_for(std::string_view checksum, const Path& output) const {
        return fmt::format("{} {}", checksum,
                           comparable_name(real_path(output).lexically_proximate(file_.parent_path())));
    }

    void read() {
        lines_.clear();
        bytes_ = file_info(file_).bytes;
        try {
            if (bytes_ > 0) load(read_file(file_));
        } catch (const Error&) {
            return;
        }
    }

    void load(std::string_view text) {
        constexpr size_t kSpareLines = 1000;
        std::map<std::string_view, std::string_view> latest;
        for (const std::string_view line : split(text, '\n')) {
            if (line.empty() || line.starts_with('#')) continue;
            lines_.emplace(line);
            latest[line.substr(line.find(' ') + 1)] = line;
        }
        if (lines_.size() < 2 * latest.size() + kSpareLines) return;
        std::string shorter(kHeading);
        for (const auto& [name, line] : latest) shorter.append(line) += '\n';
        write_file(file_, shorter);
    }

    std::mutex mutex_;
    Path file_;
    uint64_t bytes_ = 0;  ///< If the file has another size, another process has changed it.
    std::unordered_set<std::string> lines_;
};

/// Each is read once, however many write to it.
RecordFile& record_in(const Path& folder) {
    static std::mutex mutex;
    static std::map<Path, RecordFile> records;
    const Path file = real_path(folder) / ".stoker-outputs";
    const std::scoped_lock lock(mutex);
    return records.try_emplace(file, file).first->second;
}

bool has_content(const Path& path) {
    return file_info(path).bytes > 0 && !is_stream(path);
}

}  // namespace

void OutputRecord::make_way(const Path& path, std::string_view coming) const {
    refuse_dangling_link(path);
    if (!has_content(path)) return;
    const std::string present = checksum_of_file(path);
    if (present == coming || record_in(folder_).has(present, path)) return;
    print_warning("{} is replaced. Stoker did not write it, or it was edited since, so a copy is kept as {}",
                  to_text(path), to_text(keep_copy(path)));
}

void OutputRecord::write(const Path& path, std::string_view content) const {
    const std::string checksum = checksum_of_content(content);
    make_way(path, checksum);
    // First, so that another run with the same output never meets a file that is not on record.
    if (!content.empty() && !is_stream(path)) record_in(folder_).add(checksum, path);
    write_file(path, content);
}

void OutputRecord::replace(const Path& path, const std::function<void()>& put_in_place) const {
    make_way(path, "");
    put_in_place();
    if (has_content(path)) record_in(folder_).add(checksum_of_file(path), path);
}

void OutputRecord::claim_log(const Path& path) const {
    if (is_stream(path) || is_folder(path)) return;
    if (is_foreign(path)) {
        print_warning("the log is added to {}, which Stoker did not write. A copy is kept as {}",
                      to_text(path), to_text(keep_copy(path)));
    }
    record_in(folder_).add(kLog, path);
}

bool OutputRecord::is_foreign(const Path& path) const {
    return has_content(path) && !record_in(folder_).has(kLog, path) &&
           !record_in(folder_).has(checksum_of_file(path), path);
}

Path keep_copy(const Path& path) {
    const std::string checksum = checksum_of_file(path);
    const Path original = is_link(path) ? real_path(path) : path;
    Path copy = original;
    copy += ".bak";
    for (int serial = 2; path_exists(copy) || is_link(copy); ++serial) {
        if (file_info(copy).bytes == file_info(path).bytes && checksum_of_file(copy) == checksum) return copy;
        (copy = original) += fmt::format(".bak-{}", serial);
    }
    AtomicFile file(copy);
    for_each_block(path, [&](std::string_view block) { file.write(block); });
    file.commit();
    return copy;
}

void refuse_dangling_link(const Path& path) {
    for (Path part = path; part.has_relative_path() && !path_exists(part); part = part.parent_path()) {
        if (!is_link(part)) continue;
        std::error_code ignored;
        fail("{}: it is a link to {}, which does not exist. Mount that drive, or remove the link",
             to_text(part), to_text(std::filesystem::read_symlink(part, ignored)));
    }
}

}  // namespace stoker
