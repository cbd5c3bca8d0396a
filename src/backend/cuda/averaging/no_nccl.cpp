#include "backend/cuda/averaging/transports.h"
#include "stoker/base/error.h"

namespace stoker::cuda {

std::string why_no_nccl() {
#ifdef _WIN32
    return "NCCL is used only on Linux";
#else
    return "this build has no NCCL; install it and build again";
#endif
}

std::string describe_nccl() {
    return "NCCL: not in this build";
}

std::unique_ptr<Averager> make_nccl_averager(const AveragerSetup& /*setup*/) {
    throw Error(why_no_nccl());
}

}  // namespace stoker::cuda
