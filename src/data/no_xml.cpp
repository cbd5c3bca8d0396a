#include "data/voc.h"

namespace stoker {

VocFile parse_voc(std::string_view /*text*/, const std::string& file) {
    fail("{}: this build cannot read XML. Install libpugixml-dev and build again.", file);
}

}  // namespace stoker
