#include "stoker.h"

#include <algorithm>
#include <array>
#include <new>
#include <string>
#include <vector>

#include "stoker/base/error.h"
#include "stoker/embed/hosted_detector.h"

struct stoker_detector : stoker::HostedDetector {
    using HostedDetector::HostedDetector;
};

struct stoker_results {
    std::vector<std::vector<stoker_object>> pictures;
};

namespace stoker {
namespace {

/// Not a string, so that keeping a message cannot fail, and it is there until the thread's very end.
thread_local std::array<char, 4096> last_error;

stoker_status failed(stoker_status status, std::string_view message) {
    size_t length = std::min(message.size(), last_error.size() - 1);
    while (length > 0 && length < message.size() && (message[length] & 0xC0) == 0x80) --length;  // UTF-8
    last_error[message.copy(last_error.data(), length)] = '\0';
    return status;
}

struct WrongVersion : Error {
    using Error::Error;
};

/// Leaves in `*made` what `make` returns, or null if it throws.
template <typename Made, typename Make>
stoker_status deliver(Made** made, Make make) {
    if (made == nullptr) return failed(STOKER_BAD_ARGUMENT, "the pointer for the result is null");
    *made = nullptr;
    try {
        *made = make().release();
        return STOKER_OK;
    } catch (const WrongVersion& error) {
        return failed(STOKER_WRONG_VERSION, error.what());
    } catch (const UsageError& error) {
        return failed(STOKER_BAD_ARGUMENT, error.what());
    } catch (const std::bad_alloc&) {
        return failed(STOKER_OUT_OF_MEMORY, "there is not enough memory");
    } catch (const std::exception& error) {
        return failed(STOKER_FAILED, error.what());
    }
}

void check_given(std::string_view name, const void* pointer) {
    if (pointer == nullptr) throw UsageError(fmt::format("{} is null", name));
}

template <typename Value, size_t kCount>
Value choose(std::string_view name, int32_t number, const std::array<Value, kCount>& values) {
    check_argument(name, number, 0, kCount - 1);
    return values[number];
}

DetectorOptions detector_options(const stoker_options& given) {
    check_argument("gpu", given.gpu, -1, 1024);
    DetectorOptions options;
    options.device.kind =
        choose("device", given.device, std::array{DeviceKind::automatic, DeviceKind::cpu, DeviceKind::cuda});
    if (given.gpu >= 0) options.device.gpu = given.gpu;
    options.device.threads = given.threads;
    options.precision = choose("precision", given.precision,
                               std::array{DataType::f32, DataType::bf16, DataType::f16, DataType::f32});
    options.batch = given.batch;
    return options;
}

Listener listener_for(const stoker_options& options) {
    if (options.log == nullptr) return {};
    return [log = options.log, context = options.log_context](bool is_warning, std::string_view text) {
        log(context, is_warning ? STOKER_LOG_WARNING : STOKER_LOG_NOTE, std::string(text).c_str());
    };
}

Picture picture_of(const stoker_image& image) {
    constexpr int kLongestSide = 1 << 20;
    check_given("pixels", image.pixels);
    check_argument("width", image.width, 1, kLongestSide);
    check_argument("height", image.height, 1, kLongestSide);
    auto view = ImageView::dense(static_cast<const uint8_t*>(image.pixels), {image.width, image.height},
                                 choose("format", image.format, std::array{3, 3, 4, 4, 1}));
    if (image.stride != 0 && image.stride > -view.stride && image.stride < view.stride)
        throw UsageError(fmt::format("stride is {} bytes, but a row takes {}", image.stride, view.stride));
    if (image.stride != 0) view.stride = image.stride;
    const bool blue_first = image.format == STOKER_BGR || image.format == STOKER_BGRA;
    return Pixels(view, blue_first ? ChannelOrder::bgr : ChannelOrder::rgb);
}

Picture picture_of(const char* file) {
    check_given("the file's name", file);
    return to_path(file);
}

template <typename Source>
std::unique_ptr<stoker_results> detect(stoker_detector* detector, const Source* sources, size_t count,
                                       const stoker_rule* given) {
    check_given("detector", detector);
    if (count > 0) check_given("the array of pictures", sources);
    std::vector<Picture> pictures;
    try {
        while (pictures.size() < count) pictures.push_back(picture_of(sources[pictures.size()]));
    } catch (const UsageError& error) {
        throw UsageError(fmt::format("picture {}: {}", pictures.size(), error.what()));
    }
    const DetectionRule rule =
        given != nullptr ? DetectionRule{given->threshold, given->nms_threshold, given->class_agnostic != 0}
                         : detector->default_rule();
    const HostedDetector::Result found = detector->detect(pictures, rule);
    auto results = std::make_unique<stoker_results>();
    for (const std::vector<FoundObject>& picture : found.pictures) {
        std::vector<stoker_object>& objects = results->pictures.emplace_back();
        for (const auto& [class_id, score, left, top, right, bottom] : picture)
            objects.push_back({class_id, score, left, top, right, bottom});
    }
    return results;
}

}  // namespace
}  // namespace stoker

using namespace stoker;

const char* stoker_last_error() {
    return last_error.data();
}

const char* stoker_version() {
    return STOKER_VERSION;
}

stoker_status stoker_open(const char* cfg, const char* weights, const stoker_options* options,
                          stoker_detector** detector) {
    return deliver(detector, [&] {
        check_given("cfg", cfg);
        check_given("weights", weights);
        check_given("options", options);
        if (options->version != STOKER_API_VERSION) {
            throw WrongVersion(
                fmt::format("the options are of version {}, and Stoker {} has version {}. Start from "
                            "stoker_default_options(), and use a library that is as new as the header.",
                            options->version, STOKER_VERSION, STOKER_API_VERSION));
        }
        return std::make_unique<stoker_detector>(HostedOptions{
            to_path(cfg), to_path(weights), options->names != nullptr ? to_path(options->names) : Path(),
            detector_options(*options), listener_for(*options), options->precision == STOKER_INT8});
    });
}

void stoker_close(stoker_detector* detector) {
    delete detector;
}

int32_t stoker_class_count(const stoker_detector* detector) {
    return detector != nullptr ? detector->model().classes : 0;
}

const char* stoker_class_name(const stoker_detector* detector, int32_t class_id) {
    const bool exists = class_id >= 0 && class_id < stoker_class_count(detector);
    return exists ? detector->names()[class_id].c_str() : nullptr;
}

stoker_rule stoker_default_rule(const stoker_detector* detector) {
    if (detector == nullptr) return {};
    const DetectionRule rule = detector->default_rule();
    return {rule.score_above, rule.nms_threshold, rule.class_agnostic ? 1 : 0};
}

stoker_status stoker_detect(stoker_detector* detector, const stoker_image* images, size_t count,
                            const stoker_rule* rule, stoker_results** results) {
    return deliver(results, [&] { return detect(detector, images, count, rule); });
}

stoker_status stoker_detect_files(stoker_detector* detector, const char* const* files, size_t count,
                                  const stoker_rule* rule, stoker_results** results) {
    return deliver(results, [&] { return detect(detector, files, count, rule); });
}

const stoker_object* stoker_objects(const stoker_results* results, size_t picture, size_t* count) {
    const bool exists = results != nullptr && picture < results->pictures.size();
    if (count != nullptr) *count = exists ? results->pictures[picture].size() : 0;
    return exists ? results->pictures[picture].data() : nullptr;
}

void stoker_free_results(stoker_results* results) {
    delete results;
}
