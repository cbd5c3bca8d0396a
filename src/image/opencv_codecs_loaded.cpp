#include "image/opencv_codecs.h"
#include "stoker/base/modules.h"

namespace stoker {

const OpenCvCodecs& opencv_codecs() {
    static const OpenCvCodecs codecs{
        reinterpret_cast<decltype(OpenCvCodecs::decode)>(load_module_function(STOKER_CODECS, STOKER_DECODE)),
        reinterpret_cast<decltype(OpenCvCodecs::encode)>(load_module_function(STOKER_CODECS, STOKER_ENCODE))};
    return codecs;
}

}  // namespace stoker
