#pragma once

#include <array>
#include <string>
#include <vector>

#include "stoker/base/diagnostics.h"
#include "stoker/image/image.h"

namespace stoker {

struct VocObject {
    std::string name;
    std::array<double, 4> corners{};  ///< xmin, ymin, xmax, ymax
    bool difficult = false;
    int line = 0;
    std::string fault;  ///< Why it is no label; empty if it is one.
};

struct VocFile {
    std::string image_name;
    Size size;  ///< 0 x 0 if the file does not say.
    std::vector<VocObject> objects;
};

/// Throws an Error that names the file and the line.
VocFile parse_voc(std::string_view text, const std::string& file);

}  // namespace stoker
