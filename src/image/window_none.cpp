#include "image/window_module.h"
#include "stoker/base/error.h"

namespace stoker::window_module {

const Functions& load() {
    fail("this build lacks SDL. Install libsdl2-dev, and build again.");
}

}  // namespace stoker::window_module
