#include "backend/cpu/kernels/activation.h"
#include "backend/cpu/kernels/storage.h"

namespace stoker::STOKER_LEVEL {
namespace {

/// Calls visit(first pixel, values) for runs of values that start with channel 0 and fit the map's tables.
template <typename Visitor>
STOKER_FLATTEN STOKER_INLINE void for_each_run(const Tensor& x, bool all_dense, const ChannelMap& map,
                                               Visitor visit) {
    const size_t pixels = x.pixels(), step = all_dense ? map.repeats : 1;
    const ptrdiff_t channels = x.channels;
    for (size_t p = 0; p < pixels; p += step)
        STOKER_FLATTEN_CALLS visit(p, static_cast<ptrdiff_t>(smaller(step, pixels - p)) * channels);
}

// Arguments come by value, so that the compiler knows that no store changes them.

template <typename T, int count>
STOKER_INLINE void add_moments(const T* in, ptrdiff_t stride, int channels, const Moments moments) {
    for_each_vector(channels, [&](ptrdiff_t c, auto lanes) {
        const Vector shift = lanes.load(moments.shift + c);
        Vector sum = 0.F, squares = 0.F;
        unrolled<count>([&](int p) {
            const Vector value = lanes.load(in + p * stride + c) - shift;
            sum = sum + value;
            squares = multiply_add(value, value, squares);
        });
        lanes.store(moments.sums + c, lanes.load(moments.sums + c) + sum);
        lanes.store(moments.squares + c, lanes.load(moments.squares + c) + squares);
    });
}

template <typename T>
void measure_typed(const Tensor x, const Moments moments) {
    constexpr int kTogether = 8;
    for_each_vector(x.channels, [&](ptrdiff_t c, auto lanes) {
        lanes.store(moments.shift + c, lanes.load(x.pixel<T>(0) + c));
        lanes.store(moments.sums + c, 0.F);
        lanes.store(moments.squares + c, 0.F);
    });
    size_t p = 0;
    for (; p + kTogether <= x.pixels(); p += kTogether)
        add_moments<T, kTogether>(x.pixel<T>(p), x.stride, x.channels, moments);
    for (; p < x.pixels(); ++p) add_moments<T, 1>(x.pixel<T>(p), x.stride, x.channels, moments);
}

template <typename T, typename Function>
void apply_typed(const Tensor x, const ChannelMap map, const Function activation, const Tensor y) {
    for_each_run(x, x.dense() && y.dense(), map, [&](size_t p, ptrdiff_t values) {
        const T* in = x.pixel<T>(p);
        T* out = y.pixel<T>(p);
        for_each_vector(values, [&](ptrdiff_t c, auto lanes) {
            lanes.store(out + c, activation.value(multiply_add(lanes.load(map.gain + c), lanes.load(in + c),
                                                               lanes.load(map.offset + c))));
        });
    });
}

/// What both backward passes need of one vector.
struct Backward {
    Vector gain, centred, delta;
};

template <typename T, typename Function, typename Lanes>
STOKER_INLINE Backward read_backward(const T* x, const T* dy, const ChannelMap& map,
                                     const Function& activation, ptrdiff_t c, Lanes lanes) {
    const Vector value = lanes.load(x + c), gain = lanes.load(map.gain + c);
    return {gain, value - lanes.load(map.mean + c),
            activation.backward(multiply_add(gain, value, lanes.load(map.offset + c)), lanes.load(dy + c))};
}

template <typename T, typename Function>
void sum_deltas_typed(const Tensor x, const ChannelMap map, const Function activation, const Tensor dy,
                      float* sums, float* products) {
    for_each_run(x, x.dense() && dy.dense(), map, [&](size_t p, ptrdiff_t values) {
        const T *in = x.pixel<T>(p), *above = dy.pixel<T>(p);
        for_each_vector(values, [&](ptrdiff_t c, auto lanes) {
            const Backward b = read_backward(in, above, map, activation, c, lanes);
            lanes.store(sums + c, lanes.load(sums + c) + b.delta);
            lanes.store(products + c, multiply_add(b.delta, b.centred, lanes.load(products + c)));
        });
    });
}

template <typename T, typename Function>
void input_deltas_typed(const Tensor x, const ChannelMap map, const Function activation, const Tensor dy,
                        const float* linear, const float* constant, const Tensor dx) {
    for_each_run(x, x.dense() && dy.dense() && dx.dense(), map, [&](size_t p, ptrdiff_t values) {
        const T *in = x.pixel<T>(p), *above = dy.pixel<T>(p);
        T* out = dx.pixel<T>(p);
        for_each_vector(values, [&](ptrdiff_t c, auto lanes) {
            const Backward b = read_backward(in, above, map, activation, c, lanes);
            const Vector shared = multiply_add(lanes.load(linear + c), b.centred, lanes.load(constant + c));
            lanes.store(out + c, multiply_add(b.gain, b.delta, shared));
        });
    });
}

template <typename Visitor>
void with_storage_and_activation(DataType type, Activation kind, Visitor visit) {
    with_storage(type, [&](auto stored) {
        with_vector_activation(kind, [&](auto activation) { visit(stored, activation); });
    });
}

void measure(const Tensor& x, const Moments& moments) {
    with_storage(x.type, [&](auto stored) { measure_typed<decltype(stored)>(x, moments); });
}

void apply(const Tensor& x, const ChannelMap& map, const Tensor& y) {
    with_storage_and_activation(x.type, map.activation, [&](auto stored, auto activation) {
        apply_typed<decltype(stored)>(x, map, activation, y);
    });
}

void sum_deltas(const Tensor& x, const ChannelMap& map, const Tensor& dy, float* sums, float* products) {
    with_storage_and_activation(x.type, map.activation, [&](auto stored, auto activation) {
        sum_deltas_typed<decltype(stored)>(x, map, activation, dy, sums, products);
    });
}

void input_deltas(const Tensor& x, const ChannelMap& map, const Tensor& dy, const float* linear,
                  const float* constant, const Tensor& dx) {
    with_storage_and_activation(x.type, map.activation, [&](auto stored, auto activation) {
        input_deltas_typed<decltype(stored)>(x, map, activation, dy, linear, constant, dx);
    });
}

template <typename Function>
void activate_run(const Function activation, float* values, size_t count) {
    for_each_vector(static_cast<ptrdiff_t>(count), [&](ptrdiff_t i, auto lanes) {
        lanes.store(values + i, activation.value(lanes.load(values + i)));
    });
}

}  // namespace

void activate_pixels(Activation kind, const Tensor& y) {
    if (kind == Activation::linear) return;
    const size_t runs = y.dense() ? 1 : y.pixels(), length = y.dense() ? y.count() : y.channels;
    with_vector_activation(kind, [&](auto activation) {
        for (size_t run = 0; run < runs; ++run) activate_run(activation, y.pixel<float>(run), length);
    });
}

NormalizeKernels normalize_kernels() {
    return {measure, apply, activate_pixels, sum_deltas, input_deltas};
}

}  // namespace stoker::STOKER_LEVEL
