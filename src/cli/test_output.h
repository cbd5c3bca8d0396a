#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "cli/inputs.h"
#include "stoker/base/stopwatch.h"
#include "stoker/data/label_writer.h"
#include "stoker/detect/file_pass.h"
#include "stoker/eval/result_folder.h"

namespace stoker {

struct TestOptions {
    /// Pictures come one at a time, as Darknet takes them: a single file, or paths on standard input.
    bool one_by_one = true;
    float threshold = 0;
    bool ext_output = false, save_labels = false;
    Path json;              ///< -out
    ResultOptions results;  ///< Its folder is empty without -out_dir.

    bool has_folder() const { return !results.folder.empty(); }
    bool draws_predictions() const { return one_by_one && !has_folder() && results.pictures; }
    bool needs_pixels() const { return draws_predictions() || (has_folder() && results.needs_pixels()); }
};

/// Darknet's JSON of all pictures.
class FrameFile {
public:
    /// Without an end in sight, the file is kept up to date, so that Ctrl-C loses little.
    FrameFile(Path file, bool has_end);

    void add(const std::string& frame);
    void commit();

private:
    Path path_;
    std::optional<AtomicFile> stream_;
    size_t count_ = 0;
    std::vector<std::string> frames_;
    Stopwatch since_write_;
    double write_interval_ = 0;
};

/// Gives each form of output that `detector test` was asked for. One bad picture must not cost the results of
/// a long list, so its fault is printed and counted, and the run goes on.
class TestOutput {
public:
    /// Creates what it writes to, so that a folder that cannot be written fails before any work.
    TestOutput(const TestOptions& options, const Model& model, std::span<const std::string> names,
               const Inputs& inputs);

    /// Call before a picture is read. Throws if an earlier one has been drawn over it.
    void protect_picture(const std::string& file) const;
    /// Does the slow part on any thread. `name` is that of its results in the folder, and `frame` counts
    /// from 1.
    FollowUp take(DetectedFile picture, const std::string& file, const std::string& name, size_t frame);
    void report_fault(std::string_view fault);
    void finish();

    size_t pictures() const { return pictures_; }
    size_t faults() const { return faults_; }

private:
    struct Result;

    void write_in_order(Result& result);
    void save_labels(const Result& result);
    void replace_labels(const Path& picture, std::string_view labels) const;
    void print_summary() const;
    std::string describe(const NearMiss& miss) const;

    const TestOptions& options_;
    std::span<const std::string> names_;
    const Inputs& inputs_;
    std::string head_lines_;
    std::optional<FrameFile> json_;
    std::optional<ResultFolder> folder_;
    std::optional<LabelledSet> new_set_;
    LabelWriter own_set_;
    bool has_drawn_ = false;

    Stopwatch watch_;
    size_t pictures_ = 0, objects_ = 0, without_objects_ = 0, kept_labels_ = 0, faults_ = 0;
    NearMiss best_miss_;
    std::string best_miss_file_;
};

}  // namespace stoker
