#include "backend/cpu/kernels/storage.h"
#include "stoker/math/dropout.h"

namespace stoker::STOKER_LEVEL {
namespace {

/// Dense tensors are one long run, which vectorises whatever the channel count.
struct ElementRuns {
    size_t count, length;

    ElementRuns(const Tensor& t, bool all_dense)
        : count(all_dense ? 1 : t.pixels()), length(all_dense ? t.count() : t.channels) {}
};

template <typename From, typename To>
void convert_typed(const Tensor& x, float factor, const Tensor& y) {
    const ElementRuns runs(y, x.dense() && y.dense());
    for (size_t run = 0; run < runs.count; ++run) {
        const From* in = x.pixel<From>(run);
        To* out = y.pixel<To>(run);
        STOKER_SIMD
        for (size_t i = 0; i < runs.length; ++i) store(out[i], factor * widen(in[i]));
    }
}

void convert(const Tensor& x, float factor, const Tensor& y) {
    with_storage(y.type, [&]<typename To>(To /*type*/) {
        if (x.type == DataType::u8) return convert_typed<uint8_t, To>(x, factor, y);
        with_storage(x.type, [&]<typename From>(From /*type*/) { convert_typed<From, To>(x, factor, y); });
    });
}

void add(const Tensor& a, const Tensor& b, const Tensor& y) {
    const ElementRuns runs(y, a.dense() && b.dense() && y.dense());
    with_storage(y.type, [&]<typename T>(T /*type*/) {
        for (size_t run = 0; run < runs.count; ++run) {
            const T* left = a.pixel<T>(run);
            const T* right = b.pixel<T>(run);
            T* out = y.pixel<T>(run);
            STOKER_SIMD
            for (size_t i = 0; i < runs.length; ++i) store(out[i], widen(left[i]) + widen(right[i]));
        }
    });
}

void dropout(const Tensor& x, const DropoutMask& mask, size_t first_index, const Tensor& y) {
    const ElementRuns runs(y, x.dense() && y.dense());
    const uint64_t key = mask.step->dropout_key;
    const int layer = mask.layer;
    const float probability = mask.probability;
    with_storage(y.type, [&]<typename T>(T /*type*/) {
        for (size_t run = 0; run < runs.count; ++run) {
            const T* in = x.pixel<T>(run);
            T* out = y.pixel<T>(run);
            const size_t index = first_index + run * runs.length;
            STOKER_SIMD
            for (size_t i = 0; i < runs.length; ++i) {
                store(out[i], widen(in[i]) * dropout_factor(key, layer, index + i, probability));
            }
        }
    });
}

DeltaSummary summarize(const float* deltas, size_t count, float unscale) {
    Vector squares = 0.F, faults = 0.F;
    for_each_vector(static_cast<ptrdiff_t>(count), [&](ptrdiff_t i, auto lanes) {
        const Vector delta = lanes.load(deltas + i), unscaled = delta * unscale;
        squares = multiply_add(unscaled, unscaled, squares);
        faults = faults + delta * 0.F;  // NaN for an infinity too
    });
    return {sum_of_lanes(squares), sum_of_lanes(faults) == 0};
}

// The rule, step and segment come by value so that the compiler knows that no store changes them.
template <bool adam>
void update_weights(const Update& u, const OptimizerRule rule, const StepValues step,
                    const ParameterSegment segment, size_t begin, size_t end, float unscale) {
    float* weights = u.weights;
    const float* deltas = u.deltas;
    float* first = u.first_moments;
    float* second = adam ? u.second_moments : first;
    STOKER_SIMD
    for (size_t i = begin; i < end; ++i) {
        weights[i] =
            updated_weight<adam>(rule, step, segment, weights[i], deltas[i] * unscale, first[i], second[i]);
    }
}

void update(const Update& u, const ParameterSegment& segment, size_t begin, size_t end, float unscale) {
    if (unscale != 0 && u.step->iteration >= segment.first_update) {
        u.rule.adam ? update_weights<true>(u, u.rule, *u.step, segment, begin, end, unscale)
                    : update_weights<false>(u, u.rule, *u.step, segment, begin, end, unscale);
    }
    if (u.averages != nullptr) {
        const OptimizerRule rule = u.rule;
        const StepValues step = *u.step;
        for (size_t i = begin; i < end; ++i) update_average(rule, step, u.weights[i], u.averages[i]);
    }
    if (u.working_weights != nullptr) {
        with_storage(u.working_type, [&]<typename T>(T /*type*/) {
            T* working = static_cast<T*>(u.working_weights);
            const float* weights = u.weights;
            STOKER_SIMD
            for (size_t i = begin; i < end; ++i) store(working[i], weights[i]);
        });
    }
    memset(u.deltas + begin, 0, (end - begin) * sizeof(float));
}

}  // namespace

ElementKernels element_kernels() {
    return {convert, add, dropout, summarize, update};
}

}  // namespace stoker::STOKER_LEVEL
