#include "stoker/backend/devices.h"
#include "stoker/base/error.h"

namespace stoker {

std::string why_no_cuda() {
    return "this build has no CUDA; build with `make GPU=1`";
}

std::unique_ptr<Backend> make_cuda_backend(const CudaOptions& /*options*/) {
    throw Error(why_no_cuda());
}

std::string describe_cuda_backend() {
    return "CUDA: not in this build";
}

}  // namespace stoker
