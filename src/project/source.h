#pragma once

#include <string>
#include <vector>

#include "stoker/project/labelled_image.h"
#include "stoker/project/project.h"

namespace stoker {

/// The data set that `init` was given, as training would read it. Reading prints its warnings.
class Source {
public:
    explicit Source(const ProjectOptions& options);
    Source(const Source&) = delete;

    /// Whether a list of the images would do, for Darknet too. If not, the labels must be converted.
    bool can_be_listed() const;
    bool has_crowds() const;
    int first_pixel() const { return (valid_.empty() ? train_ : valid_).first_pixel(); }

    std::vector<LabelledImage> training, validation;
    std::vector<std::string> class_names;
    Topics warned_of;

private:
    Dataset load(const DataPath& set, const DatasetOptions& options);
    void settle_names();
    void add_difficult(const DataPath& list, const Dataset& measured, std::vector<LabelledImage>& images);
    void report(Diagnostics& diagnostics);

    DataFile data_;
    Dataset train_, valid_;
    bool has_renamed_ = false;
};

}  // namespace stoker
