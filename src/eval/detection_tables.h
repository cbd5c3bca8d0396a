#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "stoker/base/outputs.h"
#include "stoker/eval/detection_report.h"

// The detections of many pictures in one file, which is written as they come and appears at commit().

namespace stoker {

/// A row for each detection, with the columns of Roboflow's CSV and then the score.
class CsvTable {
public:
    /// `names` must outlive the table.
    CsvTable(Path file, std::span<const std::string> names);

    void add(const std::string& picture, Size size, const DetectionReport& report);
    void commit(const OutputRecord& record);

private:
    Path path_;
    AtomicFile file_;
    std::span<const std::string> names_;
};

/// A data set in COCO's form, whose annotations have scores. The pictures' paths start at the file's folder.
class CocoTable {
public:
    CocoTable(Path file, std::span<const std::string> names);

    void add(const std::string& picture, Size size, const DetectionReport& report);
    void commit(const OutputRecord& record);

private:
    Path path_, real_folder_;
    AtomicFile file_;
    std::string images_;
    int64_t image_count_ = 0, annotation_count_ = 0;
};

}  // namespace stoker
