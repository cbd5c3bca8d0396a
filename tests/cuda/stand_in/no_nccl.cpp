#include "cuda/stand_in/machine.h"

namespace stoker::stand_in {

void* nccl_symbol(const std::string& /*name*/) {
    return nullptr;
}

void reset_nccl() {}

}  // namespace stoker::stand_in
