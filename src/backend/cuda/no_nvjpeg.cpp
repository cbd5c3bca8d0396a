#include "backend/cuda/jpeg_decoder.h"
#include "stoker/base/error.h"

namespace stoker::cuda {

std::unique_ptr<JpegDecoder> open_nvjpeg(const Streams& /*streams*/, JpegEngine /*engine*/) {
    throw Error("this build has no nvJPEG; install it and build again");
}

std::string describe_nvjpeg() {
    return "nvJPEG: not in this build";
}

}  // namespace stoker::cuda
