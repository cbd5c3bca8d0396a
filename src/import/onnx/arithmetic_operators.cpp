#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "import/onnx/array_tools.h"

namespace stoker::onnx {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

template <typename Function>
Array unary(const Call& call, Function function) {
    Array y = call.input(0);
    for (float& value : y.floats) value = static_cast<float>(function(value));
    for (size_t i = 0; i < y.integers.size(); ++i) put(y, i, function(y.at(i)));
    return y;
}

/// A comparison gives integers, and all else has the type of the first operand.
Array binary(const Call& call, double (*function)(double, double), bool compares = false) {
    if (call.inputs.size() != 2) fail("Stoker has it only with two operands");
    const Integers shape = broadcast_shape(call.input(0).shape, call.input(1).shape);
    const Array a = broadcast(call.input(0), shape), b = broadcast(call.input(1), shape);
    Array y = make_array(shape, a.is_float && !compares);
    for (size_t i = 0, count = y.count(); i < count; ++i) put(y, i, function(a.at(i), b.at(i)));
    return y;
}

double sigmoid(double x) {
    return 1 / (1 + std::exp(-x));
}

double softplus(double x) {
    return std::max(x, 0.0) + std::log1p(std::exp(-std::abs(x)));
}

Array clip(const Call& call) {
    const auto bound = [&](size_t index, const char* key, float fallback) -> double {
        return call.has(index) && call.input(index).count() == 1 ? call.input(index).at(0)
                                                                 : call.node.number(key, fallback);
    };
    const double low = bound(1, "min", -INFINITY), high = bound(2, "max", INFINITY);
    return unary(call, [&](double x) { return std::min(std::max(x, low), high); });
}

Array leaky_relu(const Call& call) {
    const double slope = call.node.number("alpha", 0.01F);
    return unary(call, [&](double x) { return x > 0 ? x : slope * x; });
}

Array hard_sigmoid(const Call& call) {
    const double slope = call.node.number("alpha", 0.2F), middle = call.node.number("beta", 0.5F);
    return unary(call, [&](double x) { return std::clamp(slope * x + middle, 0.0, 1.0); });
}

Array swish(const Call& call) {
    const double slope = call.node.number("alpha", 1);
    return unary(call, [&](double x) { return x * sigmoid(slope * x); });
}

Array scaled_elu(const Call& call, double alpha, double scale) {
    return unary(call, [&](double x) { return scale * (x > 0 ? x : alpha * std::expm1(x)); });
}

Array modulo(const Call& call) {
    if (call.node.integer("fmod", 0) != 0)
        return binary(call, [](double a, double b) { return std::fmod(a, b); });
    return binary(call, [](double a, double b) { return a - b * std::floor(a / b); });
}

Array where(const Call& call) {
    const Integers shape =
        broadcast_shape(call.input(0).shape, broadcast_shape(call.input(1).shape, call.input(2).shape));
    const Array condition = broadcast(call.input(0), shape), other = broadcast(call.input(2), shape);
    Array y = broadcast(call.input(1), shape);
    for (size_t i = 0; i < y.count(); ++i) {
        if (condition.at(i) == 0) put(y, i, other.at(i));
    }
    return y;
}

using C = const Call&;

// clang-format off
constexpr Operator kElementwise[] = {
    {"Add",         [](C c) { return binary(c, [](double a, double b) { return a + b; }); }},
    {"Sub",         [](C c) { return binary(c, [](double a, double b) { return a - b; }); }},
    {"Mul",         [](C c) { return binary(c, [](double a, double b) { return a * b; }); }},
    {"Div",         [](C c) { return binary(c, [](double a, double b) { return a / b; }); }},
    {"Pow",         [](C c) { return binary(c, [](double a, double b) { return std::pow(a, b); }); }},
    {"Min",         [](C c) { return binary(c, [](double a, double b) { return std::min(a, b); }); }},
    {"Max",         [](C c) { return binary(c, [](double a, double b) { return std::max(a, b); }); }},
    {"Equal",       [](C c) { return binary(c, [](double a, double b) { return a == b ? 1. : 0.; }, true); }},
    {"Less",        [](C c) { return binary(c, [](double a, double b) { return a < b ? 1. : 0.; }, true); }},
    {"Greater",     [](C c) { return binary(c, [](double a, double b) { return a > b ? 1. : 0.; }, true); }},
    {"Not",         [](C c) { return unary(c, [](double x) { return x == 0 ? 1. : 0.; }); }},
    {"Neg",         [](C c) { return unary(c, [](double x) { return -x; }); }},
    {"Floor",       [](C c) { return unary(c, [](double x) { return std::floor(x); }); }},
    {"Ceil",        [](C c) { return unary(c, [](double x) { return std::ceil(x); }); }},
    {"Reciprocal",  [](C c) { return unary(c, [](double x) { return 1 / x; }); }},
    {"Sqrt",        [](C c) { return unary(c, [](double x) { return std::sqrt(x); }); }},
    {"Exp",         [](C c) { return unary(c, [](double x) { return std::exp(x); }); }},
    {"Tanh",        [](C c) { return unary(c, [](double x) { return std::tanh(x); }); }},
    {"Relu",        [](C c) { return unary(c, [](double x) { return std::max(x, 0.); }); }},
    {"Mish",        [](C c) { return unary(c, [](double x) { return x * std::tanh(softplus(x)); }); }},
    {"HardSwish",   [](C c) { return unary(c, [](double x) { return x * std::clamp(x + 3, 0., 6.) / 6; }); }},
    {"Sigmoid",     [](C c) { return unary(c, sigmoid); }},
    {"Softplus",    [](C c) { return unary(c, softplus); }},
    {"Elu",         [](C c) { return scaled_elu(c, c.node.number("alpha", 1), 1); }},
    {"Selu",        [](C c) { return scaled_elu(c, c.node.number("alpha", 1.6732632F),
                                                c.node.number("gamma", 1.050701F)); }},
    {"Clip",        clip},
    {"HardSigmoid", hard_sigmoid},
    {"LeakyRelu",   leaky_relu},
    {"Mod",         modulo},
    {"Swish",       swish},
    {"Where",       where},
};
// clang-format on

/// Calls visit(the index of its first value) for each line of `length` values that lie `step` apart.
template <typename Visitor>
void for_each_line(size_t count, size_t length, size_t step, Visitor visit) {
    for (size_t block = 0; block < count; block += length * step) {
        for (size_t i = 0; i < step; ++i) visit(block + i);
    }
}

Array softmax(const Call& call) {
    Array y = call.input(0);
    // Before set 13 it took all the axes from this one on.
    const bool is_flat = call.operator_set < 13;
    const size_t rank = y.shape.size(),
                 axis = resolve_axis(call.node.integer("axis", is_flat ? 1 : -1), rank);
    const size_t end = is_flat ? rank : axis + 1;
    const size_t length = count_sides(y.shape, axis, end), step = count_sides(y.shape, end, rank);
    for_each_line(y.floats.size(), length, step, [&](size_t first) {
        float* line = &y.floats[first];
        double largest = -kInfinity, total = 0;
        for (size_t i = 0; i < length; ++i) largest = std::max<double>(largest, line[i * step]);
        for (size_t i = 0; i < length; ++i)
            total += line[i * step] = static_cast<float>(std::exp(line[i * step] - largest));
        for (size_t i = 0; i < length; ++i) line[i * step] = static_cast<float>(line[i * step] / total);
    });
    return y;
}

Array cumulative_sum(const Call& call) {
    Array y = call.input(0);
    const Integers axes = call.list(1, "axis");
    if (axes.size() != 1 || call.node.integer("exclusive", 0) != 0 || call.node.integer("reverse", 0) != 0)
        fail("Stoker does not have this kind of sum");
    const size_t axis = resolve_axis(axes[0], y.shape.size());
    const size_t length = y.shape[axis], step = count_sides(y.shape, axis + 1, y.shape.size());
    for_each_line(y.count(), length, step, [&](size_t first) {
        for (size_t i = first + step; i < first + length * step; i += step)
            put(y, i, y.at(i - step) + y.at(i));
    });
    return y;
}

Array reduce_sum(const Call& call) {
    const Array& x = call.input(0);
    const Integers axes = call.list(1, "axes");
    if (axes.size() != 1) fail("Stoker has it only along one axis");
    const size_t axis = resolve_axis(axes[0], x.shape.size());
    Integers shape = x.shape;
    shape[axis] = 1;
    if (call.node.integer("keepdims", 1) == 0) shape.erase(shape.begin() + static_cast<ptrdiff_t>(axis));
    Array y = make_array(shape, x.is_float);
    const size_t length = x.shape[axis], step = count_sides(x.shape, axis + 1, x.shape.size());
    size_t next = 0;
    for_each_line(x.count(), length, step, [&](size_t first) {
        double total = 0;
        for (size_t i = 0; i < length; ++i) total += x.at(first + i * step);
        put(y, next++, total);
    });
    return y;
}

Array multiply_matrices(Array a, Array b) {
    constexpr double kMaxProducts = 0x1p33;
    if (!a.is_float || !b.is_float || a.shape.empty() || b.shape.empty())
        fail("its operands are no matrices");
    const bool is_row = a.shape.size() == 1, is_column = b.shape.size() == 1;
    if (is_row) a.shape.insert(a.shape.begin(), 1);
    if (is_column) b.shape.push_back(1);
    const int64_t rows = a.shape.end()[-2], depth = a.shape.back(), columns = b.shape.back();
    if (b.shape.end()[-2] != depth) fail("its matrices do not fit each other");
    const Integers stack =
        broadcast_shape({a.shape.begin(), a.shape.end() - 2}, {b.shape.begin(), b.shape.end() - 2});
    const auto stacked = [&](int64_t height, int64_t width) {
        Integers shape = stack;
        shape.insert(shape.end(), {height, width});
        return shape;
    };
    a = broadcast(a, stacked(rows, depth));
    b = broadcast(b, stacked(depth, columns));
    Array y = make_array(stacked(rows, columns), true);
    if (static_cast<double>(y.count()) * static_cast<double>(depth) > kMaxProducts)
        fail("it is too large. Export with a batch of 1, at a smaller size.");
    for (int64_t row = 0; row * columns < std::ssize(y.floats); ++row) {
        float* sums = y.floats.data() + row * columns;
        const float* right = b.floats.data() + row / rows * depth * columns;
        for (int64_t k = 0; k < depth; ++k, right += columns) {
            const float left = a.floats[row * depth + k];
            for (int64_t column = 0; column < columns; ++column) sums[column] += left * right[column];
        }
    }
    if (is_row) y.shape.erase(y.shape.end() - 2);
    if (is_column) y.shape.pop_back();
    return y;
}

/// The mean of a box side's distribution is exported as a convolution with one 1x1 filter.
Array weigh_channels(const Call& call) {
    Array x = call.input(0), kernel = call.input(1);
    const auto all_are = [&](const char* key, int64_t value) {
        return std::ranges::all_of(call.node.integers(key), [&](int64_t item) { return item == value; });
    };
    if (x.shape.size() != 4 || kernel.shape != Integers{1, x.shape[1], 1, 1} || call.has(2) ||
        !all_are("strides", 1) || !all_are("pads", 0))
        fail("after a Softmax, Stoker has only one 1x1 filter without a bias");
    const Integers shape = {x.shape[0], 1, x.shape[2], x.shape[3]};
    kernel.shape = {x.shape[1]};
    x.shape = {x.shape[0], x.shape[1], x.shape[2] * x.shape[3]};
    Array y = multiply_matrices(std::move(kernel), std::move(x));
    y.shape = shape;
    return y;
}

constexpr Operator kMixing[] = {
    {"Conv", weigh_channels},
    {"CumSum", cumulative_sum},
    {"MatMul", [](C c) { return multiply_matrices(c.input(0), c.input(1)); }},
    {"ReduceSum", reduce_sum},
    {"Softmax", softmax},
};

}  // namespace

std::span<const Operator> elementwise_operators() {
    return kElementwise;
}

std::span<const Operator> mixing_operators() {
    return kMixing;
}

}  // namespace stoker::onnx
