// All of yolo_v2_class.hpp. The signatures are Darknet's, down to the strings that are passed by value.
// NOLINTBEGIN(performance-unnecessary-value-param)

#include <algorithm>
#include <cmath>
#include <limits>
#include <map>
#include <mutex>
#include <utility>

#include "libdarknet/images.h"
#include "libdarknet/network.h"
#include "stoker/backend/devices.h"
#include "stoker/base/error.h"
#include "stoker/image/codec.h"
#include "yolo_v2_class.hpp"

using namespace stoker::libdarknet;

namespace {

struct State : Network {
    using Network::Network;

    std::map<unsigned int, unsigned int> last_ids;  ///< By class.
};

State& state_of(const std::shared_ptr<void>& state) {
    return *static_cast<State*>(state.get());
}

image_t swapped(const image& picture) {
    return {picture.h, picture.w, picture.c, picture.data};
}

unsigned int whole_pixels(float value) {
    return static_cast<unsigned int>(std::clamp(value, 0.F, 1e9F));
}

std::vector<bbox_t> best_claims(const Boxes& found, int classes, float nms) {
    constexpr float kNone = std::numeric_limits<float>::quiet_NaN();
    if (nms != 0) do_nms_sort(found.all().data(), found.count(), classes, nms);
    std::vector<bbox_t> boxes;
    for (const detection& one : found.all()) {
        const float* best = std::max_element(one.prob, one.prob + classes);
        const auto [x, y, w, h] = one.bbox;
        if (*best <= 0) continue;
        boxes.push_back({whole_pixels(x - w / 2), whole_pixels(y - h / 2), whole_pixels(w), whole_pixels(h),
                         *best, static_cast<unsigned int>(best - one.prob), 0, 0, kNone, kNone, kNone});
    }
    std::ranges::stable_sort(boxes, std::greater(), &bbox_t::prob);
    return boxes;
}

double centre_distance(const bbox_t& a, const bbox_t& b) {
    return std::hypot(a.x + a.w / 2.0 - (b.x + b.w / 2.0), a.y + a.h / 2.0 - (b.y + b.h / 2.0));
}

/// Passes the ids of one earlier frame on to the boxes that have none yet, the nearest pair first.
void inherit_ids(const std::vector<bbox_t>& earlier, std::vector<bbox_t>& boxes, int max_distance) {
    std::multimap<double, std::pair<const bbox_t*, bbox_t*>> pairs;
    for (const bbox_t& before : earlier) {
        for (bbox_t& now : boxes) {
            const double distance = centre_distance(before, now);
            if (before.obj_id == now.obj_id && distance < max_distance)
                pairs.emplace(distance, std::pair(&before, &now));
        }
    }
    for (const auto& [distance, pair] : pairs) {
        const bbox_t& before = *pair.first;
        bbox_t& now = *pair.second;
        const auto has_the_id = [&](const bbox_t& other) {
            return other.obj_id == before.obj_id && other.track_id == before.track_id;
        };
        if (now.track_id != 0 || std::ranges::any_of(boxes, has_the_id)) continue;
        now.track_id = before.track_id;
        now.w = (now.w + before.w) / 2;
        now.h = (now.h + before.h) / 2;
    }
}

std::mutex single_mutex;
/// Never destroyed at exit: by then Windows has ended its thread.
Detector* single = nullptr;

/// What `work` returns, or -1 after a fault.
template <typename Work>
int with_single(const char* function, Work work) {
    const std::lock_guard lock(single_mutex);
    int result = -1;
    guarded(function, [&] { result = work(); });
    return result;
}

int detect_with_single(const Planes& picture, bbox_t_container& container) {
    if (single == nullptr) stoker::fail("there is no detector. Call init() first.");
    const std::vector<bbox_t> boxes = single->detect(swapped(picture.view()));
    const size_t count = std::min<size_t>(boxes.size(), C_SHARP_MAX_OBJECTS);
    std::copy_n(boxes.begin(), count, container.candidates);
    return static_cast<int>(count);
}

}  // namespace

Detector::Detector(std::string cfg, std::string weights, int gpu_id, int batch_size)
    : cfg_(std::move(cfg)), weights_(std::move(weights)), cur_gpu_id(gpu_id) {
    state_ = std::make_shared<State>(stoker::to_path(cfg_), stoker::to_path(weights_), gpu_id, batch_size);
}

Detector::~Detector() = default;

std::vector<bbox_t> Detector::detect(std::string file, float thresh, bool use_mean) {
    return detect(swapped(load_planes(stoker::to_path(file)).view()), thresh, use_mean);
}

std::vector<bbox_t> Detector::detect(image_t picture, float thresh, bool /*use_mean*/) {
    State& state = state_of(state_);
    state.predict({picture.w, picture.h, picture.c, picture.data}, false);
    return best_claims(state.boxes(0, {{picture.w, picture.h}, thresh}), state.model().classes, nms);
}

std::vector<std::vector<bbox_t>> Detector::detectBatch(image_t pictures, int batch_size, int width,
                                                       int height, float thresh, bool make_nms) {
    State& state = state_of(state_);
    state.predict_batch(pictures.data, batch_size);
    std::vector<std::vector<bbox_t>> found(batch_size);
    for (int i = 0; i < batch_size; ++i)
        found[i] =
            best_claims(state.boxes(i, {{width, height}, thresh}), state.model().classes, make_nms ? nms : 0);
    return found;
}

image_t Detector::load_image(std::string file) {
    return swapped(load_planes(stoker::to_path(file)).release());
}

void Detector::free_image(image_t picture) {
    std::free(picture.data);
}

int Detector::get_net_width() const {
    return state_of(state_).model().net.width;
}

int Detector::get_net_height() const {
    return state_of(state_).model().net.height;
}

int Detector::get_net_color_depth() const {
    return state_of(state_).model().net.channels;
}

void* Detector::get_cuda_context() {
    return nullptr;
}

std::vector<bbox_t> Detector::tracking_id(std::vector<bbox_t> boxes, bool change_history, int frames_story,
                                          int max_dist) {
    for (const std::vector<bbox_t>& earlier : history_) inherit_ids(earlier, boxes, max_dist);
    for (bbox_t& found : boxes) {
        if (found.track_id == 0) found.track_id = ++state_of(state_).last_ids[found.obj_id];
    }
    if (change_history) {
        history_.push_front(boxes);
        history_.resize(std::min<size_t>(history_.size(), std::max(frames_story, 0)));
    }
    return boxes;
}

int init(const char* cfg, const char* weights, int gpu, int batch_size) {
    return with_single(__func__, [&] {
        check_given("the cfg's name", cfg);
        check_given("the weights' name", weights);
        delete std::exchange(single, new Detector(cfg, weights, gpu, batch_size));
        return 1;
    });
}

int detect_image(const char* file, bbox_t_container& container) {
    return with_single(__func__, [&] {
        check_given("the file's name", file);
        return detect_with_single(load_planes(stoker::to_path(file)), container);
    });
}

int detect_mat(const uint8_t* data, size_t length, bbox_t_container& container) {
    return with_single(__func__, [&] {
        check_given("the pointer to the bytes", data);
        stoker::DecodedImage decoded;
        stoker::Decoder().decode({reinterpret_cast<const char*>(data), length}, 3, {}, decoded);
        return detect_with_single(Planes(decoded.image.view()), container);
    });
}

int dispose() {
    return with_single(__func__, [] {
        delete std::exchange(single, nullptr);
        return 1;
    });
}

int get_device_count() {
    if (!built_with_cuda()) return -1;
    return guarded(__func__, [] { return static_cast<int>(stoker::usable_gpus().size()); });
}

int get_device_name(int gpu, char* name) {
    if (!built_with_cuda()) return -1;
    return with_single(__func__, [&] {
        check_given("the room for the name", name);
        // On a thread of its own, as opening a GPU makes it that thread's current one.
        stoker::Worker().run(
            [&] { name[stoker::make_cuda_backend({.device = gpu})->info().name.copy(name, 255)] = '\0'; });
        return 1;
    });
}

bool built_with_cuda() {
    return STOKER_HAS_GPU != 0;
}

bool built_with_cudnn() {
    return built_with_cuda();
}

bool built_with_opencv() {
    return STOKER_HAS_OPENCV != 0;
}

// NOLINTEND(performance-unnecessary-value-param)
