#include "engine/optimizer.h"

#include "engine/freezing.h"

namespace stoker {

Optimizer::Optimizer(Backend& backend, const Model& model, const DeviceWeights& weights, DataType type,
                     const StepValues* step)
    : backend_(backend) {
    const std::vector<ParameterSegment> segments = parameter_segments(model);
    const std::vector<LossScale> scale = {type == DataType::f16 ? LossScale::dynamic() : LossScale{}};
    update_.rule = model.net.optimizer;
    update_.step = step;
    update_.segments = buffers_.emplace_back(upload_constants(backend, segments)).data<ParameterSegment>();
    update_.segment_count = static_cast<int32_t>(segments.size());
    update_.count = model.trainable_count;
    update_.weights = weights.masters();
    update_.deltas = zeroed_floats();
    update_.first_moments = zeroed_floats();
    if (update_.rule.adam) update_.second_moments = zeroed_floats();
    if (update_.rule.average_keep > 0) update_.averages = zeroed_floats();
    update_.working_weights = weights.working();
    update_.working_type = type;
    update_.loss_scale = buffers_.emplace_back(upload_constants(backend, scale)).data<LossScale>();
}

size_t Optimizer::bytes_needed(const Model& model) {
    const OptimizerRule& rule = model.net.optimizer;
    return model.trainable_count * sizeof(float) *
           (2 + (rule.adam ? 1 : 0) + (rule.average_keep > 0 ? 1 : 0));
}

float* Optimizer::zeroed_floats() {
    auto* values = buffers_.emplace_back(backend_.allocate(update_.count * sizeof(float))).data<float>();
    backend_.zero(DeviceWeights::flat_tensor(values, DataType::f32, update_.count));
    return values;
}

}  // namespace stoker
