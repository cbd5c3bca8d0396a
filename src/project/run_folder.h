#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "stoker/base/file_lock.h"
#include "stoker/base/files.h"

namespace stoker {

/// What a later call needs to go on with a run. It is written once the project is whole.
struct RunRecord {
    /// Hashes: of where the data set lies, and of its content with all the options.
    std::string source, request;
    std::string name, cfg_file;
    double seconds = 0;          ///< The time that was asked for; 0 for none.
    double reserve_seconds = 0;  ///< The part of that which is not training's.
    double check_epochs = 0;
};

/// Nothing if the folder has none.
std::optional<RunRecord> read_run_record(const Path& folder);
void write_run_record(const Path& folder, const RunRecord& record);

/// Where runs go: runs/ in the working directory or, if that lies in the data set, beside the data set.
Path default_runs_folder(const Path& source);

/// The latest run in `runs` of this source and, unless that is empty, this request.
std::optional<Path> find_run(const Path& runs, const std::string& source, const std::string& request);

/// A run's folder, kept from other processes. Folders that were made for it go again if they stay empty.
class RunFolder {
public:
    /// Throws if another process has it.
    static std::unique_ptr<RunFolder> claim(const Path& folder);
    /// The first of NAME, NAME-2 and so on that holds nothing.
    static std::unique_ptr<RunFolder> claim_new(const Path& runs, const std::string& name);

    explicit RunFolder(Path folder);
    RunFolder(const RunFolder&) = delete;
    ~RunFolder();

    const Path& path() const { return path_; }

private:
    Path path_;
    std::vector<Path> made_;  ///< From the innermost.
    std::unique_ptr<FileLock> lock_;
};

}  // namespace stoker
