#include "engine/optimizer.h"

#include <algorithm>
#include <climits>
#include <utility>

#include "engine/freezing.h"

namespace stoker {

Optimizer::Optimizer(Backend& backend, const Model& model, const DeviceWeights& weights, DataType type,
                     const StepValues* step)
    : backend_(backend),
      fixed_(fixed_parameters(model)),
      segments_(parameter_segments(model)),
      device_segments_(upload_constants(backend, segments_)),
      first_scale_(type == DataType::f16 ? LossScale::dynamic() : LossScale{}),
      pinned_scale_(backend.allocate_pinned(sizeof(LossScale))) {
    const std::vector<UpdateOutcome> outcome = {{first_scale_}};
    update_.rule = model.net.optimizer;
    update_.step = step;
    update_.segments = device_segments_.data<ParameterSegment>();
    update_.segment_count = static_cast<int32_t>(segments_.size());
    update_.count = model.trainable_count - fixed_;
    update_.weights = weights.masters() + fixed_;
    update_.deltas = zeroed_floats();
    update_.first_moments = add_array(&OptimizerState::first_moments);
    if (update_.rule.adam) update_.second_moments = add_array(&OptimizerState::second_moments);
    if (update_.rule.average_keep > 0) update_.averages = add_array(&OptimizerState::averages);
    if (weights.working() != nullptr) update_.working_weights = weights.working() + fixed_ * size_of(type);
    update_.working_type = type;
    outcome_ = buffers_.emplace_back(upload_constants(backend, outcome)).data<UpdateOutcome>();
    update_.loss_scale = &outcome_->loss_scale;
    update_.gradient_norm = &outcome_->gradient_norm;
}

size_t Optimizer::bytes_needed(const Model& model) {
    const OptimizerRule& rule = model.net.optimizer;
    return (model.trainable_count - fixed_parameters(model)) * sizeof(float) *
           (2 + (rule.adam ? 1 : 0) + (rule.average_keep > 0 ? 1 : 0));
}

void Optimizer::hold_late_segments(bool held) {
    if (std::exchange(late_held_, held) == held) return;
    std::vector<ParameterSegment> segments = segments_;
    for (ParameterSegment& segment : segments) {
        if (held && segment.starts_late) segment.first_update = INT_MAX;
    }
    backend_.upload_now(device_segments_.data(), segments.data(), device_segments_.bytes());
}

void Optimizer::queue_download(bool with_averages) {
    for (Array& array : arrays_) {
        array.downloaded = with_averages || array.member != &OptimizerState::averages;
        if (array.downloaded) backend_.download(array.pinned.data(), array.device, array.pinned.bytes());
    }
    backend_.download(pinned_scale_.data(), update_.loss_scale, sizeof(LossScale));
}

OptimizerState Optimizer::downloaded(const float* parameters) const {
    OptimizerState state{.loss_scale = *pinned_scale_.data<LossScale>()};
    for (const Array& array : arrays_) {
        if (!array.downloaded) continue;
        std::vector<float>& values = state.*array.member;
        values.resize(fixed_ + update_.count);
        if (array.member == &OptimizerState::averages) std::copy_n(parameters, fixed_, values.data());
        std::copy_n(array.pinned.data<float>(), update_.count, values.data() + fixed_);
    }
    return state;
}

void Optimizer::set(const OptimizerState& state) {
    for (const Array& array : arrays_) {
        const std::vector<float>& values = state.*array.member;
        if (values.empty()) {
            clear(array.device);
            continue;
        }
        if (values.size() != fixed_ + update_.count) throw std::logic_error("the state of another model");
        backend_.upload_now(array.device, values.data() + fixed_, array.pinned.bytes());
    }
    const bool same_kind = state.loss_scale.growth_interval == first_scale_.growth_interval;
    backend_.upload_now(update_.loss_scale, same_kind ? &state.loss_scale : &first_scale_, sizeof(LossScale));
}

float* Optimizer::add_array(std::vector<float> OptimizerState::*member) {
    arrays_.push_back({member, zeroed_floats(), backend_.allocate_pinned(update_.count * sizeof(float))});
    return arrays_.back().device;
}

void Optimizer::clear(float* values) const {
    if (update_.count > 0) backend_.zero(DeviceWeights::flat_tensor(values, DataType::f32, update_.count));
}

float* Optimizer::zeroed_floats() {
    auto* values = buffers_.emplace_back(backend_.allocate(update_.count * sizeof(float))).data<float>();
    clear(values);
    return values;
}

}  // namespace stoker
