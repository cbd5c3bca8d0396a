#include "image/opencv_codecs.h"

#ifdef STOKER_CODECS
#include "stoker/base/modules.h"
#else
#include <opencv2/imgcodecs.hpp>
#endif

namespace stoker {

const OpenCvCodecs& opencv_codecs() {
#ifdef STOKER_CODECS
    static const OpenCvCodecs codecs{
        reinterpret_cast<decltype(OpenCvCodecs::decode)>(load_module_function(STOKER_CODECS, STOKER_DECODE)),
        reinterpret_cast<decltype(OpenCvCodecs::encode)>(load_module_function(STOKER_CODECS, STOKER_ENCODE))};
#else
    static const OpenCvCodecs codecs{cv::imdecode, cv::imencode};
#endif
    return codecs;
}

}  // namespace stoker
