#include "engine/gpu_passes.h"

#include <algorithm>
#include <cmath>
#include <stdexcept>

#include "stoker/base/error.h"
#include "stoker/math/pixel_bytes.h"

namespace stoker {

// FP32 is for Darknet's scores to the last digit, and Darknet does not round what it has resized.
GpuPasses::GpuPasses(Backend& backend, const Model& model, const PredictorOptions& options)
    : backend_(backend),
      model_(model),
      network_(backend, model,
               {.program = ProgramOptions{.type = options.type, .images = options.batch},
                .from_bytes = options.may_take_bytes && options.type != DataType::f32}),
      input_(network_.program().input.layout) {}

size_t GpuPasses::device_bytes() const {
    return network_.packed_bytes() +
           kDepth * (input_.bytes() + CandidateList::device_bytes(model_, input_.images));
}

void GpuPasses::start(const Bindings& shared) {
    packed_ = backend_.allocate(network_.packed_bytes());
    bindings_ = shared;
    bindings_.packed_weights = packed_.data();
    for (const int layer : model_.heads)
        heads_.push_back(network_.locate(network_.program().outputs[layer], bindings_));
    for (Slot& slot : slots_) {
        slot.input = backend_.allocate(input_.bytes());
        Tensor input = input_;
        input.data = slot.input.data();
        backend_.zero(input);
        slot.candidates = std::make_unique<CandidateList>(backend_, model_, heads_);
        slot.uploaded = backend_.create_event();
        slot.done = backend_.create_event();
    }
    record(false);
    backend_.gpu_inference()->compile(network_.fused_convolutions());
    backend_.finish();
}

void GpuPasses::record(bool launches_early) {
    for (Slot& slot : slots_) {
        Bindings bindings = bindings_;
        bindings.input = slot.input.data();
        slot.graph = backend_.record([this, bindings, launches_early, &slot] {
            network_.launch_early(launches_early);
            network_.run(bindings);
            slot.candidates->search();
        });
    }
}

void GpuPasses::pack_weights() {
    network_.pack_weights(bindings_);
}

void* GpuPasses::staging() {
    Buffer& buffer = next_slot().staging;
    if (buffer.bytes() == 0) buffer = backend_.allocate_pinned(input_.bytes());
    return buffer.data();
}

const void* GpuPasses::stage(std::span<const float> images) {
    if (images.size() > input_.count()) throw std::logic_error("more images than the predictor's batch");
    void* const target = staging();
    if (takes_bytes()) {
        round_to_bytes(images, static_cast<uint8_t*>(target));
    } else {
        std::ranges::copy(images, static_cast<float*>(target));
    }
    return target;
}

void GpuPasses::submit(const void* images, int count, const HeadRequest& request) {
    if (under_way_ == kDepth || count > input_.images) throw std::logic_error("a pass that has no room");
    if (under_way_ == 0) oldest_ = 0;
    Slot& slot = next_slot();
    try {
        queue(slot, images, count, request);
        slot.done->record(Queue::compute);
    } catch (...) {
        abandon();
        throw;
    }
    ++under_way_;
}

void GpuPasses::rehearse(const void* images, const HeadRequest& request) {
    queue(slots_[0], images, input_.images, request);
}

// What a short batch leaves of the slot's input is harmless: its claims come last, and are not read.
void GpuPasses::queue(Slot& slot, const void* images, int count, const HeadRequest& request) {
    slot.images = count;
    slot.least_score = request.least_score;
    slot.has_values = false;
    // With nothing to overlap, a second queue would only add to the delay.
    const bool overlaps = under_way_ > 0;
    backend_.upload(slot.input.data(), images, count * image_values() * size_of(input_.type),
                    overlaps ? Queue::transfer : Queue::compute);
    if (overlaps) {
        slot.uploaded->record(Queue::transfer);
        slot.uploaded->hold_back(Queue::compute);
    }
    slot.candidates->set_threshold(request.least_score.value_or(INFINITY));
    slot.graph();
    if (request.least_score) slot.candidates->fetch();
    if (request.values || last_overflowed_) fetch_values(slot);
}

void GpuPasses::fetch_values(Slot& slot) {
    while (slot.values.size() < heads_.size())
        slot.values.push_back(backend_.allocate_pinned(heads_[slot.values.size()].bytes()));
    for (size_t i = 0; i < heads_.size(); ++i)
        backend_.download(slot.values[i].data(), heads_[i].data,
                          heads_[i].bytes() / input_.images * slot.images);
    slot.has_values = true;
}

const std::vector<HeadOutput>& GpuPasses::collect() {
    if (under_way_ == 0) throw std::logic_error("no pass to collect");
    Slot& slot = slots_[oldest_];
    oldest_ = (oldest_ + 1) % kDepth;
    // A thread sleeps while it waits for an event, and wakes late. That matters only with nothing behind.
    --under_way_ == 0 ? backend_.finish() : slot.done->wait();

    const bool has_candidates = slot.least_score && slot.candidates->read(slot.images);
    last_overflowed_ = slot.least_score && !has_candidates;
    if (last_overflowed_ && !slot.has_values) {
        // The host must decode the heads. A later pass may have overwritten them, but not this one's input.
        slot.graph();
        fetch_values(slot);
        backend_.finish();
    }
    slot.outputs.clear();
    for (size_t i = 0; i < heads_.size(); ++i) {
        slot.outputs.push_back(
            {&model_.head(i), model_.grid(i), slot.has_values ? slot.values[i].data<float>() : nullptr,
             has_candidates ? slot.candidates->of_head(i) : nullptr, slot.least_score.value_or(0)});
    }
    return slot.outputs;
}

void GpuPasses::abandon() noexcept {
    under_way_ = 0;
    try {
        backend_.finish();
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): a fault stays, and the next call reports it
    }
}

}  // namespace stoker
