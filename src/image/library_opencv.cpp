#include <climits>
#include <opencv2/core.hpp>
#include <opencv2/imgcodecs.hpp>
#include <opencv2/imgproc.hpp>
#include <vector>

#include "image/bare_png.h"
#include "image/library.h"
#include "image/opencv_codecs.h"
#include "stoker/base/error.h"
#include "stoker/base/text.h"
#include "stoker/image/guest.h"
#include "stoker/image/transform.h"

namespace stoker {
namespace {

/// Our callers share out whole images among their own threads; a pool inside each would fight them.
void forbid_thread_pool() {
    if (is_guest) return;
    [[maybe_unused]] static const bool done = (cv::setNumThreads(0), true);
}

/// Shares the pixels. OpenCV writes into them as long as the size and the type are those it expects.
cv::Mat wrap(ImageView image) {
    forbid_thread_pool();
    return {image.height, image.width, CV_8UC(image.channels), const_cast<uint8_t*>(image.pixels),
            static_cast<size_t>(image.stride)};
}

void resize(ImageView source, MutableImageView target, int method) {
    const cv::Mat result = wrap(target);
    cv::resize(wrap(source), result, result.size(), 0, 0, method);
}

/// Empty if the content cannot be decoded.
cv::Mat read(std::string_view bytes, int flags) {
    std::string bare;
    if (is_guest && bytes.starts_with("\x89PNG")) {
        bare = bare_png(bytes);
        bytes = bare;
    }
    if (bytes.empty() || bytes.size() > INT_MAX) return {};
    forbid_thread_pool();
    const cv::Mat file(1, static_cast<int>(bytes.size()), CV_8U, const_cast<char*>(bytes.data()));
    try {
        return opencv_codecs().decode(file, flags | cv::IMREAD_IGNORE_ORIENTATION);
    } catch (const cv::Exception& error) {
        if (error.code == cv::Error::StsNoMem) throw std::bad_alloc();
        return {};
    }
}

}  // namespace

void resize_linear(ImageView source, MutableImageView target) {
    resize(source, target, cv::INTER_LINEAR);
}

void resize_area(ImageView source, MutableImageView target) {
    resize(source, target, cv::INTER_AREA);
}

void gaussian_blur(ImageView source, int side, MutableImageView target) {
    cv::GaussianBlur(wrap(source), wrap(target), {side, side}, 0);
}

bool image_library::decode(std::string_view bytes, int channels, Image& image) {
    const cv::Mat decoded = read(bytes, channels == 1 ? cv::IMREAD_GRAYSCALE : cv::IMREAD_COLOR);
    if (decoded.empty() || decoded.type() != CV_8UC(channels)) return false;
    const cv::Mat result = wrap(image.reshape({decoded.cols, decoded.rows}, channels));
    if (channels == 1) {
        decoded.copyTo(result);
    } else {
        cv::cvtColor(decoded, result, cv::COLOR_BGR2RGB);
    }
    return true;
}

bool image_library::decode(std::string_view bytes, DeepImage& image) {
    const cv::Mat decoded = read(bytes, cv::IMREAD_ANYDEPTH | cv::IMREAD_ANYCOLOR);
    if (decoded.empty() || decoded.depth() == CV_8U || (decoded.channels() != 1 && decoded.channels() != 3))
        return false;
    image = {{decoded.cols, decoded.rows},
             decoded.channels(),
             std::vector<float>(decoded.total() * decoded.channels())};
    const cv::Mat result(decoded.size(), CV_32FC(image.channels), image.samples.data());
    decoded.convertTo(result, CV_32F);
    for (size_t i = 0; image.channels == 3 && i < image.samples.size(); i += 3)
        std::swap(image.samples[i], image.samples[i + 2]);
    return true;
}

void image_library::encode(ImageView image, Format format, int quality, std::string& bytes) {
    cv::Mat swapped;
    if (image.channels == 3) cv::cvtColor(wrap(image), swapped, cv::COLOR_RGB2BGR);
    const cv::Mat pixels = image.channels == 3 ? swapped : wrap(image);
    std::vector<uint8_t> file;
    const bool done = format == Format::png
                          ? opencv_codecs().encode(".png", pixels, file, {})
                          : opencv_codecs().encode(".jpg", pixels, file, {cv::IMWRITE_JPEG_QUALITY, quality});
    if (!done) fail("an image of {} x {} pixels cannot be encoded", image.width, image.height);
    bytes.assign(file.begin(), file.end());
}

bool image_library::reads(ImageFormat /*format*/) {
    return true;
}

std::string_view image_library::formats() {
    return "JPEG, PNG, BMP, PPM, TIFF, WebP";
}

std::string image_library::describe() {
    // The line lists the built-in features, and marks those that this CPU lacks with '?'.
    const std::string features = cv::getCPUFeaturesLine();
    std::string_view widest = "no vector code";
    for (const std::string_view feature : split(features, ' ')) {
        if (feature.empty() || feature.ends_with('?')) continue;
        widest = feature.substr(feature.starts_with('*') ? 1 : 0);
    }
    return fmt::format("OpenCV {} ({})", cv::getVersionString(), widest);
}

}  // namespace stoker
