#pragma once

#include <optional>
#include <string>
#include <vector>

#include "stoker/base/diagnostics.h"
#include "stoker/base/files.h"

namespace stoker {

/// A path from a .data file. It is looked for only by the verb that needs it.
struct DataPath {
    std::string key;
    std::string written;
    Location where;  ///< Line 0 if the key is absent and `written` is Darknet's default.

    bool given() const { return where.line > 0; }
    /// The existing file. If there is none, adds an error and returns an empty path.
    Path find(Diagnostics& diagnostics) const;
    /// A folder to write to, which need not exist yet.
    Path output_folder(Diagnostics& diagnostics) const;
};

struct DataFile {
    DataPath train;
    DataPath valid;  ///< The training list, if the key is absent.
    DataPath names;
    DataPath backup;
    std::optional<DataPath> difficult;
    bool has_valid = false;
    std::optional<int> classes;
    Location classes_where;
    std::optional<int> save_weights;
    int save_last = 100;
};

DataFile read_data_file(const Path& path, Diagnostics& diagnostics);

/// One class name for each line. Adds an error unless there are exactly `classes` of them.
std::vector<std::string> read_class_names(const DataFile& data, int classes, Diagnostics& diagnostics);

}  // namespace stoker
