#include "stoker/engine/pass_queue.h"

#include <algorithm>
#include <stdexcept>
#include <utility>

#include "engine/gpu_passes.h"
#include "stoker/base/stopwatch.h"

namespace stoker {

PassQueue::PassQueue(Predictor& predictor, const HeadRequest& request)
    : predictor_(predictor), gpu_(predictor.gpu_passes()), request_(request) {}

PassQueue::~PassQueue() {
    if (!waiting_.empty()) gpu_->abandon();
}

int PassQueue::depth() const {
    return gpu_ != nullptr ? GpuPasses::kDepth : 1;
}

int PassQueue::count_images(size_t values) const {
    const size_t count = values / predictor_.model().input_shape().count();
    if (std::cmp_greater(count, predictor_.batch()))
        throw std::logic_error("more images than the predictor's batch");
    return static_cast<int>(count);
}

void PassQueue::submit(std::span<const float> images, Use use) {
    const int count = count_images(images.size());
    submit_pinned(gpu_ != nullptr ? gpu_->stage(images) : images.data(), count, std::move(use));
}

void PassQueue::submit(std::span<const uint8_t> images, Use use) {
    if (!predictor_.takes_bytes()) throw std::logic_error("bytes for a predictor that takes floats");
    const int count = count_images(images.size());
    auto* const staged = static_cast<uint8_t*>(gpu_->staging());
    std::ranges::copy(images, staged);
    submit_pinned(staged, count, std::move(use));
}

void PassQueue::submit_pinned(const void* images, int count, Use use) {
    const Stopwatch watch;
    if (gpu_ == nullptr) {
        const std::vector<HeadOutput>& heads = predictor_.predict(
            {static_cast<const float*>(images), count * predictor_.model().input_shape().count()});
        seconds_ += watch.seconds();
        return use(heads);
    }
    gpu_->submit(images, count, request_);
    seconds_ += watch.seconds();
    waiting_.push_back(std::move(use));
    if (waiting_.size() == GpuPasses::kDepth) use_oldest();
}

void PassQueue::finish() {
    while (!waiting_.empty()) use_oldest();
}

void PassQueue::use_oldest() {
    const Stopwatch watch;
    const std::vector<HeadOutput>& heads = gpu_->collect();
    seconds_ += watch.seconds();
    const Use use = std::move(waiting_.front());
    waiting_.pop_front();
    use(heads);
}

double PassQueue::take_seconds() {
    return std::exchange(seconds_, 0);
}

}  // namespace stoker
