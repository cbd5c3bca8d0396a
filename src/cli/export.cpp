#include "cli/verbs.h"

namespace stoker {

int run_export(Command& /*command*/) {
    fail("this command is not written yet");
}

}  // namespace stoker
