#pragma once

#include <string>
#include <vector>

#include "stoker/model/model.h"

namespace stoker {

/// The last layer whose output has one pixel for each `stride` of the input. A neck reads these.
struct StageEnd {
    int layer = 0, stride = 1, channels = 0;

    bool operator==(const StageEnd&) const = default;
};

/// Where weights come from, in words for the user.
struct Origin {
    std::string source;
    std::string licence;  ///< Empty if the source states none.
};

/// Another framework's network, as a cfg with its weights.
struct ImportedNetwork {
    std::string cfg;
    Model model;  ///< What `cfg` parses to. A backbone has no heads.
    Parameters parameters;
    std::vector<std::string> class_names;  ///< Empty for a backbone.
    Origin origin;
    std::vector<StageEnd> stage_ends;  ///< By rising stride. Empty for a detector.
};

}  // namespace stoker
