#include "backend/cpu/convolutions.h"

namespace stoker {

PlanPointer plan_onednn(const Team& /*team*/, const ConvolutionShape& /*shape*/, ConvolutionPass /*pass*/) {
    return nullptr;
}

std::string describe_onednn() {
    return {};
}

}  // namespace stoker
