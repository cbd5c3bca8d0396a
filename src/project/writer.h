#pragma once

#include <string>

#include "project/basis.h"
#include "project/set_facts.h"
#include "project/source.h"
#include "project/split.h"

namespace stoker {

/// The data set of a project, read and split.
struct ProjectData {
    explicit ProjectData(const ProjectOptions& options);

    int classes() const { return static_cast<int>(source.class_names.size()); }

    std::string name;
    Source source;
    Split split;
    SetFacts facts;
};

/// What the files are called.
std::string project_name(const ProjectOptions& options);

/// The start of a project's training, given its cfg.
Path start_file_of(const Path& cfg);

/// What train_folder() has chosen, beside the size and the length in the options.
struct ProjectDesign {
    bool is_chosen = false;
    double tile_scale = 0;
};

/// make_project(), once the network is settled.
Project write_project(const ProjectData& data, Basis basis, const ProjectDesign& design,
                      const ProjectOptions& options);

}  // namespace stoker
