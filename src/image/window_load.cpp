#include "image/modules.h"
#include "image/window_module.h"

namespace stoker::window_module {

const Functions& load() {
    return *reinterpret_cast<const Functions* (*)()>(load_own_module("it", STOKER_MODULE, kEntry))();
}

}  // namespace stoker::window_module
