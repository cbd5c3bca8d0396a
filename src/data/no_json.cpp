#include "data/coco.h"

namespace stoker {

CocoFile parse_coco(const Path& path, FaultLog& /*faults*/) {
    fail("{}: this build cannot read JSON. Install rapidjson-dev and build again.", to_text(path));
}

}  // namespace stoker
