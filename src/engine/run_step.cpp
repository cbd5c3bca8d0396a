// From a step's record to the back end's call.

#include "engine/network.h"
#include "stoker/backend/chain.h"
#include "stoker/backend/gpu_training.h"
#include "stoker/backend/integer_operations.h"
#include "stoker/model/detect_layer.h"

namespace stoker {
namespace {

bool moves_bytes(const Value& x, const Value& y) {
    return x.layout.type == DataType::u8 && y.layout.type == DataType::u8;
}

struct Runner {
    const Network& network;
    const Bindings& b;
    Backend& backend;

    Tensor at(const Value& value) const { return network.locate(value, b); }
    float* floats(const Value& value) const { return static_cast<float*>(at(value).data); }

    Normalization normalization(const op::Norm& n) const {
        return {floats(n.mean), floats(n.variance), floats(n.scale), floats(n.bias), n.activation};
    }
    BatchStatistics statistics(const op::Statistics& o) const {
        return {floats(o.mean),         floats(o.variance),
                floats(o.rolling_mean), floats(o.rolling_variance),
                o.rolling_rate,         b.step};
    }
    NormalizationDeltas deltas(const op::NormalizeBackward& o) const {
        return {floats(o.scale_delta), floats(o.bias_delta), floats(o.sums)};
    }

    void operator()(const op::Nothing& /*o*/) const {}
    void operator()(const op::Convert& o) const {
        if (moves_bytes(o.x, o.y)) return backend.integers()->upsample(at(o.x), at(o.y));
        backend.convert(at(o.x), at(o.y), o.x.scale / o.y.scale, o.loss_scaled ? b.loss_scale : nullptr);
    }
    void operator()(const op::Sum& o) const {
        if (o.terms.empty()) backend.zero(at(o.y));
        if (o.terms.size() == 1) backend.convert(at(o.terms[0]), at(o.y), 1, nullptr);
        for (size_t i = 1; i < o.terms.size(); ++i)
            backend.add(at(i == 1 ? o.terms[0] : o.y), at(o.terms[i]), at(o.y));
    }
    void operator()(const op::Multiply& o) const { backend.multiply(at(o.x), at(o.gate), at(o.y)); }
    void operator()(const op::SumPixels& o) const { backend.sum_pixels(at(o.a), at(o.b), o.factor, at(o.y)); }
    void operator()(const op::SumChannels& o) const { backend.sum_channels(at(o.a), at(o.b), at(o.y)); }
    void operator()(const op::Resample& o) const {
        if (moves_bytes(o.x, o.y)) return backend.integers()->upsample(at(o.x), at(o.y));
        o.y.layout.pixels() > o.x.layout.pixels() ? backend.upsample(at(o.x), o.factor, at(o.y))
                                                  : backend.sum_blocks(at(o.x), o.factor, at(o.y));
    }
    void operator()(const op::Reorganize& o) const { backend.reorganize(at(o.x), o.order, at(o.y)); }
    void operator()(const op::Dropout& o) const {
        backend.dropout(at(o.x), {b.step, o.layer, o.probability}, at(o.y));
    }
    void operator()(const op::MaxPool& o) const {
        if (moves_bytes(o.x, o.y)) return backend.integers()->max_pool(at(o.x), o.window, at(o.y));
        auto* winners = static_cast<uint8_t*>(at(o.winners).data);
        o.backward ? backend.max_pool_backward(at(o.x), o.window, winners, at(o.y))
                   : backend.max_pool(at(o.x), o.window, at(o.y), winners);
    }
    void operator()(const op::AveragePool& o) const {
        o.backward ? backend.average_pool_backward(at(o.x), o.window, at(o.y))
                   : backend.average_pool(at(o.x), o.window, at(o.y));
    }
    void operator()(const op::Attend& o) const {
        const Attention attention{o.heads, o.key_dim, floats(o.log_sums), floats(o.workspace)};
        o.dy ? backend.attend_backward(at(o.x), attention, at(o.y), at(o.dy), at(o.dx))
             : backend.attend(at(o.x), attention, at(o.y));
    }
    void operator()(const op::MixWeights& o) const {
        WeightMix mix = o.mix;
        mix.weights = floats(o.weights);
        o.factor_deltas ? backend.mix_weights_backward(mix, floats(o.factor_deltas), floats(o.result))
                        : backend.mix_weights(mix, floats(o.result));
    }
    void operator()(const op::Statistics& o) const { backend.batch_statistics(at(o.x), statistics(o)); }
    void operator()(const op::Normalize& o) const {
        backend.normalize(at(o.x), normalization(o.norm), at(o.y));
    }
    void operator()(const op::NormalizeBackward& o) const {
        backend.normalize_backward(at(o.x), normalization(o.norm), at(o.dy), at(o.dx), deltas(o));
    }

    void operator()(const op::Convolve& o) const {
        const Normalization before = normalization(o.input_norm.value_or(op::Norm{}));
        const BatchStatistics after = statistics(o.statistics);
        const ConvolutionData data{at(o.input).data,
                                   at(o.kernel).data,
                                   at(o.output).data,
                                   at(o.workspace).data,
                                   o.input_norm ? &before : nullptr,
                                   o.statistics.mean ? &after : nullptr};
        o.ticket < 0 ? o.plan->run(data) : backend.gpu_training()->run_beside(*o.plan, data, o.ticket);
    }
    void operator()(const op::ConvolveBackward& o) const {
        const Normalization before = normalization(o.input_norm.value_or(op::Norm{})),
                            own = normalization(o.through.norm);
        const NormalizationDeltas own_deltas = deltas(o.through);
        o.plan->run({.input = at(o.input).data,
                     .input_normalization = o.input_norm ? &before : nullptr,
                     .kernel = at(o.kernel).data,
                     .kernel_delta = floats(o.kernel_delta),
                     .output_delta = at(o.through.dy),
                     .normalization = &own,
                     .output = at(o.through.x).data,
                     .deltas = &own_deltas,
                     .input_delta = at(o.input_delta).data,
                     .other_delta = at(o.other_delta),
                     .input_sums = floats(o.input_sums),
                     .workspace = at(o.workspace).data});
    }
    void operator()(const op::ConvolvePacked& o) const {
        o.addend
            ? o.plan->run_and_add(at(o.x), at(o.packed).data, at(o.addend), at(o.y), at(o.workspace).data)
            : o.plan->run(at(o.x), at(o.packed).data, at(o.y), at(o.workspace).data);
    }

    void operator()(const op::QuantizedSum& o) const {
        backend.integers()->sum({at(o.a), o.of_a}, {at(o.b), o.of_b}, o.activation, {at(o.y), o.of_y});
    }

    void operator()(const op::Pad& o) const { backend.gpu_training()->pad(at(o.x), at(o.y), 1); }
    void operator()(const op::NormalizeAndAdd& o) const {
        backend.gpu_training()->normalize_and_add(at(o.x), normalization(o.norm), at(o.addend), at(o.y));
    }
    void operator()(const op::Rejoin& o) const { backend.gpu_training()->rejoin(o.ticket); }
    void operator()(const op::Accumulate& o) const {
        std::vector<Accumulation> all;
        all.reserve(o.terms.size());
        for (size_t i = 0; i < o.terms.size(); ++i) all.push_back({at(o.terms[i]), floats(o.sums[i])});
        backend.gpu_training()->accumulate(all);
    }

    void operator()(const op::RunChain& o) const {
        o.plan->run({at(o.x), at(o.addend), at(o.y), at(o.packed).data, at(o.workspace).data});
    }

    void operator()(const op::SlotLoss& o) const {
        const SlotOperands operands{*o.head,        o.grid,       floats(o.class_weights), b.truths,
                                    b.truth_counts, o.max_truths, &b.step->images_seen};
        backend.slot_loss(*o.rule, operands, at(o.raw), at(o.delta), b.figures + o.head_number);
    }
    void operator()(const op::AlignedLoss& o) const {
        const op::AlignedLoss::Scale& first = o.scales[0];
        AlignedLoss loss{.images = first.raw.layout.images,
                         .topk = first.layer->topk,
                         .truths = b.truths,
                         .truth_counts = b.truth_counts,
                         .max_truths = o.max_truths,
                         .workspace = at(o.workspace).data};
        for (const op::AlignedLoss::Scale& scale : o.scales) {
            loss.add({scale.layer->head, scale.layer->rule, scale.grid, 0, floats(scale.class_weights),
                      floats(scale.raw), floats(scale.delta), b.figures + scale.head_number});
        }
        backend.aligned_loss(loss);
    }
};

}  // namespace

void run_step(const Operation& operation, const Network& network, const Bindings& bindings) {
    std::visit(Runner{network, bindings, *bindings.backend}, operation);
}

}  // namespace stoker
