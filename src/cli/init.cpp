#include "cli/verbs.h"

namespace stoker {

int run_init(Command& /*command*/) {
    fail("this command is not written yet");
}

}  // namespace stoker
