#include "cli/verbs.h"

namespace stoker {

int run_calc_anchors(Command& /*command*/) {
    fail("this command is not written yet");
}

}  // namespace stoker
