// From sums to outputs, and the operations on bytes between convolutions. No product here is followed by a
// sum unless it is exact, so fusing the two changes no byte.

#include "backend/cpu/integer_kernels.h"
#include "backend/cpu/kernels/activation.h"
#include "backend/cpu/kernels/integer_vector.h"

namespace stoker::STOKER_LEVEL {
namespace {

/// The values of one store_bytes().
constexpr ptrdiff_t kGroup = 4 * ptrdiff_t{kLanes};

/// Stores value(0), value(kLanes) and so on, which may reach up to a group past `count`.
template <typename T, typename Function>
STOKER_FLATTEN STOKER_INLINE void store_run(T* y, ptrdiff_t count, int zero_point, Function value) {
    T last[kGroup];
    for (ptrdiff_t i = 0; i < count; i += kGroup) {
        T* target = i + kGroup <= count ? y + i : last;
        Vector v[4];
        unrolled<4>([&](ptrdiff_t j) { v[j] = value(i + j * kLanes); });
        if constexpr (sizeof(T) == 1)
            store_bytes(target, v[0], v[1], v[2], v[3], zero_point);
        else
            unrolled<4>([&](ptrdiff_t j) { store_vector(target + j * kLanes, v[j]); });
    }
    if (const ptrdiff_t left = count % kGroup; left > 0)
        std::memcpy(y + count - left, last, left * sizeof(T));
}

template <typename T, typename Curve>
STOKER_NEVER_INLINE void finish_as(const Ending& ending, const int32_t* sums, const Tensor& y, Curve curve) {
    const int32_t* biases = ending.biases;
    const float* factors = ending.factors;
    const size_t pixels = y.pixels(), step = y.dense() ? ending.repeats : 1;
    for (size_t pixel = 0; pixel < pixels; pixel += step, sums += step * y.channels) {
        const size_t run = pixels - pixel < step ? pixels - pixel : step;
        store_run(y.pixel<T>(pixel), run * y.channels, ending.zero_point, [&](ptrdiff_t i) {
            return curve(to_floats(load_words(sums + i) + load_words(biases + i)) * load_vector(factors + i));
        });
    }
}

void finish(const Ending& ending, const int32_t* sums, const Tensor& y) {
    const bool to_bytes = y.type == DataType::u8;
    const auto through = [&](auto curve) {
        to_bytes ? finish_as<uint8_t>(ending, sums, y, curve) : finish_as<float>(ending, sums, y, curve);
    };
    const Activation kind = ending.activation;
    // Saturation at a zero point of 0 is a relu.
    if (kind == Activation::linear || (kind == Activation::relu && to_bytes && ending.zero_point == 0))
        return through([](Vector x) { return x; });
    if (kind == Activation::relu || kind == Activation::leaky) {
        const Rectifier rectifier{kind == Activation::leaky ? kLeakySlope : 0};
        return through([rectifier](Vector x) { return rectifier.value(x); });
    }
    with_vector_activation(kind, [&](auto curve) {
        through([curve, factor = ending.last_factor](Vector x) { return curve.value(x) * factor; });
    });
}

/// One run of a term. Its last vectors come from a copy, as the tensor may end there.
template <typename T>
struct Term {
    const T* values;
    ptrdiff_t whole;
    Vector factor, zero;
    T last[kGroup] = {};

    STOKER_INLINE Term(const T* start, ptrdiff_t count, float scale, int zero_point)
        : values(start), whole(count / kGroup * kGroup), factor(scale), zero(static_cast<float>(zero_point)) {
        if (whole < count) std::memcpy(last, values + whole, (count - whole) * sizeof(T));
    }

    STOKER_INLINE Vector at(ptrdiff_t i) const {
        const T* source = i < whole ? values + i : last + (i - whole);
        if constexpr (sizeof(T) == 1)
            return (to_floats(widen_to_words(source)) - zero) * factor;
        else
            return load_vector(source) * factor;
    }
};

template <typename A, typename B, typename Y>
void sum_as(const IntegerSum& s) {
    const bool has_b = s.b.data != nullptr;
    const bool dense = s.a.dense() && s.y.dense() && (!has_b || s.b.dense());
    const ptrdiff_t count = dense ? s.y.count() : s.y.channels;
    const Rectifier rectifier{s.slope};
    for (size_t pixel = 0; pixel < (dense ? 1 : s.y.pixels()); ++pixel) {
        const Term<A> a(s.a.pixel<A>(pixel), count, s.a_factor, s.a_zero);
        Y* y = s.y.pixel<Y>(pixel);
        if (!has_b) {
            store_run(y, count, s.y_zero, [&](ptrdiff_t i) { return rectifier.value(a.at(i)); });
            continue;
        }
        const Term<B> b(s.b.pixel<B>(pixel), count, s.b_factor, s.b_zero);
        store_run(y, count, s.y_zero, [&](ptrdiff_t i) { return rectifier.value(a.at(i) + b.at(i)); });
    }
}

template <typename Visitor>
void with_type(const Tensor& t, Visitor visit) {
    t.type == DataType::u8 ? visit(uint8_t{}) : visit(float{});
}

void sum(const IntegerSum& s) {
    with_type(s.a, [&](auto a) {
        with_type(s.b, [&](auto b) {
            with_type(s.y, [&](auto y) { sum_as<decltype(a), decltype(b), decltype(y)>(s); });
        });
    });
}

void max_pool(const Tensor& x, const PoolWindow& window, size_t row, const Tensor& y) {
    const int top = static_cast<int>(row % y.height) * window.stride_y - window.offset, channels = y.channels;
    const size_t first_row = row / y.height * x.height;
    for (int column = 0; column < y.width; ++column) {
        const int left = column * window.stride_x - window.offset;
        auto* out = y.pixel<uint8_t>(row * y.width + column);
        std::memset(out, 0, channels);
        for (int i = larger(top, 0); i < smaller(top + window.size, x.height); ++i) {
            for (int j = larger(left, 0); j < smaller(left + window.size, x.width); ++j) {
                const auto* in = x.pixel<uint8_t>((first_row + i) * x.width + j);
                STOKER_SIMD
                for (int c = 0; c < channels; ++c) out[c] = in[c] > out[c] ? in[c] : out[c];
            }
        }
    }
}

}  // namespace

void add_integer_elements(IntegerKernels& all) {
    all.finish = finish;
    all.sum = sum;
    all.max_pool = max_pool;
}

}  // namespace stoker::STOKER_LEVEL
