#include "config/stand_ins.h"

namespace stoker {

DataFile parse_data_yaml(std::string_view /*text*/, const Path& path, Diagnostics& /*diagnostics*/) {
    fail("{}: this build cannot read YAML. Install libyaml-cpp-dev and build again, or write a .data file.",
         to_text(path));
}

}  // namespace stoker
