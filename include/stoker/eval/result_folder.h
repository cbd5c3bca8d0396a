#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "stoker/base/outputs.h"
#include "stoker/eval/detection_report.h"

namespace stoker {

struct ResultOptions {
    Path folder;
    bool pictures = true, crops = false, coco = false, csv = false;
    BoxStyle style = BoxStyle::labelled;

    bool needs_pixels() const { return pictures || crops; }
    /// The files that hold the results of all pictures.
    std::vector<Path> tables() const;
};

class CocoTable;
class CsvTable;

/// A folder for the results of many pictures. docs/detecting.md describes its files. It keeps its own record
/// of outputs, so a run from anywhere may replace those of an earlier one.
class ResultFolder {
public:
    /// Creates the folder, and proves that it can be written. `names` must outlive it.
    ResultFolder(ResultOptions options, std::span<const std::string> names);
    ~ResultFolder();

    /// Writes the crops, and then draws on the pixels and writes those. `name` is from ResultNames. Several
    /// threads may call at once.
    void write_pictures(const std::string& name, const DetectionReport& report,
                        MutableImageView pixels) const;
    void add_to_tables(const std::string& picture, Size size, const DetectionReport& report);
    /// Until then, the tables of an earlier run stay.
    void commit_tables();

private:
    void save(ImageView pixels, const Path& file) const;

    ResultOptions options_;
    OutputRecord record_;
    std::vector<std::string> class_folders_;
    std::unique_ptr<CocoTable> coco_;
    std::unique_ptr<CsvTable> csv_;
};

}  // namespace stoker
