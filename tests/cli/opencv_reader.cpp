#include "cli/opencv_reader.h"

#include <opencv2/dnn.hpp>

namespace stoker::test {

std::vector<std::vector<float>> outputs_of_opencv(const Path& cfg, const Path& weights, std::span<float> rgb,
                                                  Size size) {
    cv::dnn::Net net = cv::dnn::readNetFromDarknet(to_text(cfg), to_text(weights));
    net.setInput(cv::dnn::blobFromImage(cv::Mat(size.height, size.width, CV_32FC3, rgb.data())));
    std::vector<cv::Mat> outputs;
    net.forward(outputs, net.getUnconnectedOutLayersNames());
    std::vector<std::vector<float>> heads;
    heads.reserve(outputs.size());
    for (const cv::Mat& output : outputs)
        heads.emplace_back(output.ptr<float>(), output.ptr<float>() + output.total());
    return heads;
}

size_t heads_seen_by_opencv(const Path& cfg) {
    return cv::dnn::readNetFromDarknet(to_text(cfg)).getUnconnectedOutLayers().size();
}

}  // namespace stoker::test
