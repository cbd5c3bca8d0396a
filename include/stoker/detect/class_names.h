#pragma once

#include <string>
#include <vector>

#include "stoker/model/model.h"

namespace stoker {

/// The name of each of the model's classes. `file` has one on each line, or is a .data file, a data.yaml or a
/// data set's folder. Throws unless their number is the model's.
std::vector<std::string> read_names_file(const Path& file, const Model& model);

}  // namespace stoker
