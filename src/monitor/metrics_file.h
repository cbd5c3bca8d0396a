#pragma once

#include "monitor/history.h"
#include "stoker/base/file_lock.h"

namespace stoker {

/// One JSON object and its line end.
std::string metrics_line(const StepRecord& step);
std::string metrics_line(const ValidationRecord& validation);

/// metrics.jsonl: whole lines, in the order of their iterations. No record that it finds there is destroyed.
/// Every function throws an Error that names the file.
class MetricsFile {
public:
    /// Goes on after `finished_iterations`, and adds to `history` what that lacks. The file of another run
    /// gets a number first.
    MetricsFile(const MonitorOptions& options, int finished_iterations, History& history);

    /// Adds all of `lines` or none.
    void append(std::string_view lines);
    /// Moves the lines after `iteration` to <stem>.abandoned.jsonl.
    void rewind(int iteration);

private:
    void keep_until(int iteration, History& history);

    Path path_;
    std::optional<FileLock> lock_;
};

}  // namespace stoker
