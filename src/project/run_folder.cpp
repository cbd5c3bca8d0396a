#include "project/run_folder.h"

#include <algorithm>
#include <map>

#include "stoker/base/error.h"
#include "stoker/base/file_system.h"
#include "stoker/base/path_finder.h"
#include "stoker/base/paths.h"
#include "stoker/base/text.h"

namespace stoker {
namespace {

constexpr const char* kRecordFile = ".stoker-run";
constexpr std::string_view kVersion = "1";

bool lies_in(const Path& inner, const Path& outer) {
    return (comparable_name(real_path(inner) / "")).starts_with(comparable_name(real_path(outer) / ""));
}

/// A .data file or a list is part of a project, and says nothing of where the set lies.
std::optional<Path> folder_of_set(const Path& source) {
    if (is_folder(source)) return source;
    const std::string extension = extension_of(source);
    if (extension == ".data" || extension == ".txt") return std::nullopt;
    // A data.yaml may as well lie in a folder of the user's, and point elsewhere.
    Path folder = absolute_path(source).parent_path();
    for (const char* name : {"images", "train", "train2017", "JPEGImages"}) {
        if (is_folder(folder / name)) return folder;
    }
    return extension == ".yaml" || extension == ".yml" ? std::nullopt : std::optional(folder);
}

}  // namespace

std::optional<RunRecord> read_run_record(const Path& folder) {
    const Path file = folder / kRecordFile;
    if (!path_exists(file)) return std::nullopt;
    const std::string text = read_text(file);
    std::map<std::string_view, std::string> values;
    for (const std::string_view line : split(text, '\n')) {
        if (const size_t equals = line.find('='); equals != std::string_view::npos)
            values[line.substr(0, equals)] = line.substr(equals + 1);
    }
    const auto number = [&](const char* key) { return parse_number(values[key]).value_or(-1); };
    RunRecord record{values["source"],  values["request"],         values["name"],        values["cfg"],
                     number("seconds"), number("reserve_seconds"), number("check_epochs")};
    if (values["version"] != kVersion || record.name.empty() || record.cfg_file.empty() ||
        std::min({record.seconds, record.reserve_seconds, record.check_epochs}) < 0) {
        fail("{}: it is damaged, or a later version of Stoker wrote it. Give another -out, or remove it.",
             to_text(file));
    }
    return record;
}

void write_run_record(const Path& folder, const RunRecord& record) {
    write_file(
        folder / kRecordFile,
        fmt::format("version={}\nsource={}\nrequest={}\nname={}\ncfg={}\nseconds={}\nreserve_seconds={}\n"
                    "check_epochs={}\n",
                    kVersion, record.source, record.request, record.name, record.cfg_file, record.seconds,
                    record.reserve_seconds, record.check_epochs));
}

Path default_runs_folder(const Path& source) {
    const std::optional<Path> set = folder_of_set(source);
    if (!set || !lies_in(".", *set)) return "runs";
    const Path root = real_path(*set);
    return ((root.has_filename() ? root : root.parent_path()).parent_path() / "runs")
        .lexically_proximate(real_path("."));
}

std::optional<Path> find_run(const Path& runs, const std::string& source, const std::string& request) {
    std::optional<Path> latest;
    for (const Path& folder : list_folder(runs)) {
        std::optional<RunRecord> record;
        try {
            record = read_run_record(folder);
        } catch (const Error&) {
            continue;  // it need not be a run of this set
        }
        if (!record || record->source != source || (!request.empty() && record->request != request)) continue;
        if (!latest || file_info(folder / kRecordFile).modified >= file_info(*latest / kRecordFile).modified)
            latest = folder;
    }
    return latest;
}

RunFolder::RunFolder(Path folder) : path_(std::move(folder)) {
    for (Path above = path_; above.has_relative_path() && !path_exists(above); above = above.parent_path())
        made_.push_back(above);
    try {
        prepare_folder(path_);
    } catch (const Error& error) {
        fail("{}\nThe project cannot be made there. Give -out DIR.", error.what());
    }
    lock_ = std::make_unique<FileLock>(path_ / ".stoker-lock");
}

RunFolder::~RunFolder() {
    lock_.reset();
    for (const Path& folder : made_) remove_file(folder);  // which fails unless it is empty
}

std::unique_ptr<RunFolder> RunFolder::claim(const Path& folder) {
    auto claimed = std::make_unique<RunFolder>(folder);
    if (!claimed->lock_->held())
        fail("another run is training in {}. Wait for it, or give this one its own -out DIR.",
             to_text(folder));
    return claimed;
}

std::unique_ptr<RunFolder> RunFolder::claim_new(const Path& runs, const std::string& name) {
    for (int serial = 1;; ++serial) {
        const Path folder = runs / to_path(serial == 1 ? name : fmt::format("{}-{}", name, serial));
        const auto is_free = [&] {
            if (!path_exists(folder)) return !is_link(folder);
            return is_folder(folder) && list_folder(folder).empty() && !path_exists(folder / kRecordFile);
        };
        if (!is_free()) continue;
        auto claimed = std::make_unique<RunFolder>(folder);
        if (claimed->lock_->held() && is_free()) return claimed;
    }
}

}  // namespace stoker
