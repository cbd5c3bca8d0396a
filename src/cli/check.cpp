#include "cli/verbs.h"

namespace stoker {

int run_check(Command& /*command*/) {
    fail("this command is not written yet");
}

}  // namespace stoker
