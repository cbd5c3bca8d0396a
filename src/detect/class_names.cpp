#include "stoker/detect/class_names.h"

#include "stoker/base/path_finder.h"
#include "stoker/base/text.h"
#include "stoker/config/data_file.h"
#include "stoker/data/dataset.h"

namespace stoker {

std::vector<std::string> read_names_file(const Path& file, const Model& model) {
    const std::string extension = extension_of(file);
    Diagnostics diagnostics;
    DataFile data;
    if (extension == ".data" || extension == ".yaml" || extension == ".yml" || is_folder(file)) {
        data = read_data_file(file, diagnostics);
    } else {
        data.listed_names = parse_class_names(read_text(file), model.classes);
        data.names.where = {to_text(file)};
        if (data.listed_names.empty())
            fail("{}: it is empty. Write one class's name on each line.", to_text(file));
    }
    std::vector<std::string> names = read_class_names(data, model.classes, diagnostics);
    diagnostics.report();
    return names;
}

}  // namespace stoker
