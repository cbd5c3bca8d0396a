#include "backend/cpu/convolutions.h"
#include "backend/cpu/inference.h"
#include "backend/cpu/integer_method.h"

namespace stoker {

PlanPointer plan_onednn(const ThreadPool& /*pool*/, const ConvolutionShape& /*shape*/,
                        ConvolutionPass /*pass*/) {
    return nullptr;
}

std::unique_ptr<FusedConvolution> plan_onednn_inference(const ThreadPool& /*pool*/,
                                                        const ConvolutionShape& /*shape*/,
                                                        Activation /*activation*/) {
    return nullptr;
}

MethodPointer plan_onednn_integers(const IntegerJob& /*job*/) {
    return nullptr;
}

std::string describe_onednn() {
    return {};
}

}  // namespace stoker
