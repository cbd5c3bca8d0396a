#include "engine/optimizer.h"

#include "engine/freezing.h"

namespace stoker {

Optimizer::Optimizer(Backend& backend, const Model& model, const DeviceWeights& weights, DataType type,
                     const StepValues* step)
    : backend_(backend),
      first_scale_(type == DataType::f16 ? LossScale::dynamic() : LossScale{}),
      pinned_scale_(backend.allocate_pinned(sizeof(LossScale))) {
    const std::vector<ParameterSegment> segments = parameter_segments(model);
    const std::vector<LossScale> scale = {first_scale_};
    update_.rule = model.net.optimizer;
    update_.step = step;
    update_.segments = buffers_.emplace_back(upload_constants(backend, segments)).data<ParameterSegment>();
    update_.segment_count = static_cast<int32_t>(segments.size());
    update_.count = model.trainable_count;
    update_.weights = weights.masters();
    update_.deltas = zeroed_floats();
    update_.first_moments = add_array(&OptimizerState::first_moments);
    if (update_.rule.adam) update_.second_moments = add_array(&OptimizerState::second_moments);
    if (update_.rule.average_keep > 0) update_.averages = add_array(&OptimizerState::averages);
    update_.working_weights = weights.working();
    update_.working_type = type;
    update_.loss_scale = buffers_.emplace_back(upload_constants(backend, scale)).data<LossScale>();
}

size_t Optimizer::bytes_needed(const Model& model) {
    const OptimizerRule& rule = model.net.optimizer;
    return model.trainable_count * sizeof(float) *
           (2 + (rule.adam ? 1 : 0) + (rule.average_keep > 0 ? 1 : 0));
}

void Optimizer::queue_download(bool with_averages) {
    for (Array& array : arrays_) {
        array.downloaded = with_averages || array.member != &OptimizerState::averages;
        if (array.downloaded) backend_.download(array.pinned.data(), array.device, array.pinned.bytes());
    }
    backend_.download(pinned_scale_.data(), update_.loss_scale, sizeof(LossScale));
}

OptimizerState Optimizer::downloaded() const {
    OptimizerState state{.loss_scale = *pinned_scale_.data<LossScale>()};
    for (const Array& array : arrays_) {
        const float* values = array.pinned.data<float>();
        if (array.downloaded) (state.*array.member).assign(values, values + update_.count);
    }
    return state;
}

void Optimizer::set(const OptimizerState& state) {
    for (const Array& array : arrays_) {
        const std::vector<float>& values = state.*array.member;
        if (values.empty()) {
            backend_.zero(DeviceWeights::flat_tensor(array.device, DataType::f32, update_.count));
            continue;
        }
        if (values.size() != update_.count) throw std::logic_error("the state of another model");
        backend_.upload_now(array.device, values.data(), array.pinned.bytes());
    }
    const bool same_kind = state.loss_scale.growth_interval == first_scale_.growth_interval;
    backend_.upload_now(update_.loss_scale, same_kind ? &state.loss_scale : &first_scale_, sizeof(LossScale));
}

float* Optimizer::add_array(std::vector<float> OptimizerState::*member) {
    arrays_.push_back({member, zeroed_floats(), backend_.allocate_pinned(update_.count * sizeof(float))});
    return arrays_.back().device;
}

float* Optimizer::zeroed_floats() {
    auto* values = buffers_.emplace_back(backend_.allocate(update_.count * sizeof(float))).data<float>();
    backend_.zero(DeviceWeights::flat_tensor(values, DataType::f32, update_.count));
    return values;
}

}  // namespace stoker
