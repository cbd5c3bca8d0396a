#include <opencv2/imgcodecs.hpp>

#include "image/opencv_codecs.h"

namespace stoker {

const OpenCvCodecs& opencv_codecs() {
    static const OpenCvCodecs codecs{cv::imdecode, cv::imencode};
    return codecs;
}

}  // namespace stoker
