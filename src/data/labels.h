#pragma once

#include <array>
#include <optional>
#include <vector>

#include "stoker/data/dataset.h"

namespace stoker {

enum class Fault { missing_image, missing_labels, unreadable_labels, bad_line, bad_class, bad_box, count };

/// Counts the faults of a data set by kind, and keeps the first few of each.
class FaultLog {
public:
    static constexpr size_t kShown = 5;

    struct Group {
        size_t count = 0;
        std::vector<Finding> first;
    };

    void add(Fault fault, Location where, std::string message);
    void append(const FaultLog& later);
    const Group& of(Fault fault) const { return groups_[static_cast<size_t>(fault)]; }

private:
    std::array<Group, static_cast<size_t>(Fault::count)> groups_;
};

/// The label file of an image, if it has one.
std::optional<Path> find_labels(std::string_view image);
/// Where Darknet looks for it.
std::string darknet_label_path(std::string_view image);

/// Appends the usable labels of a file to `truths`, and logs the others.
void read_labels(const Path& path, const DatasetOptions& options, std::vector<Truth>& truths,
                 FaultLog& faults);

}  // namespace stoker
