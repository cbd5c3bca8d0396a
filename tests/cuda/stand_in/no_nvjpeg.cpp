#include "cuda/stand_in/machine.h"

namespace stoker::stand_in {

void* nvjpeg_symbol(const std::string& /*name*/) {
    return nullptr;
}

}  // namespace stoker::stand_in
