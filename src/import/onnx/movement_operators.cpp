#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "import/onnx/array_tools.h"

namespace stoker::onnx {
namespace {

void copy_values(const Array& x, size_t from, size_t count, Array& y, size_t to) {
    if (x.is_float != y.is_float) fail("its operands differ in type");
    if (x.is_float) {
        std::copy_n(x.floats.data() + from, count, y.floats.data() + to);
    } else {
        std::copy_n(x.integers.data() + from, count, y.integers.data() + to);
    }
}

Array reshaped(Array x, Integers shape) {
    if (count_values(shape) != x.count()) fail("its {} values do not fit the new shape", x.count());
    x.shape = std::move(shape);
    return x;
}

/// Counts a negative index from the end.
size_t resolve_index(int64_t index, int64_t side) {
    if (index < -side || index >= side) fail("it names place {} of {}", index, side);
    return static_cast<size_t>(index < 0 ? index + side : index);
}

const Integers& integers_of(const Array& x) {
    if (x.is_float) fail("it has fractions where it needs integers");
    return x.integers;
}

Array constant(const Call& call) {
    if (call.node.numbers.size() != 1) fail("its value is not a tensor of numbers");
    return call.node.numbers.begin()->second;
}

Array constant_of_shape(const Call& call) {
    const Array value = call.node.numbers.empty() ? make_array({}, true) : reshaped(constant(call), {});
    return broadcast(value, integers_of(call.input(0)));
}

Array reshape(const Call& call) {
    const Array& x = call.input(0);
    Integers shape = call.list(1, "shape");
    for (size_t axis = 0; axis < std::min(shape.size(), x.shape.size()); ++axis) {
        if (shape[axis] == 0 && call.node.integer("allowzero", 0) == 0) shape[axis] = x.shape[axis];
    }
    if (const auto open = std::ranges::find(shape, -1); open != shape.end()) {
        *open = 1;
        *open = static_cast<int64_t>(x.count() / std::max<size_t>(count_values(shape), 1));
    }
    return reshaped(x, shape);
}

Array flatten(const Call& call) {
    const Array& x = call.input(0);
    const size_t rank = x.shape.size();
    const int64_t written = call.node.integer("axis", 1);
    const size_t axis = resolve_axis(written, written < 0 ? rank : rank + 1);
    return reshaped(x, {static_cast<int64_t>(count_sides(x.shape, 0, axis)),
                        static_cast<int64_t>(count_sides(x.shape, axis, rank))});
}

/// For each of `rank` axes, whether the list names it.
std::vector<bool> named_axes(const Integers& axes, size_t rank) {
    std::vector<bool> named(rank);
    for (const int64_t axis : axes) named[resolve_axis(axis, rank)] = true;
    return named;
}

Array squeeze(const Call& call) {
    const Array& x = call.input(0);
    const Integers axes = call.list(1, "axes");
    const std::vector<bool> named = named_axes(axes, x.shape.size());
    Integers shape;
    for (size_t axis = 0; axis < named.size(); ++axis) {
        if (axes.empty() ? x.shape[axis] != 1 : !named[axis]) shape.push_back(x.shape[axis]);
    }
    return reshaped(x, shape);
}

Array unsqueeze(const Call& call) {
    const Array& x = call.input(0);
    const Integers axes = call.list(1, "axes");
    Integers shape;
    size_t next = 0;
    for (const bool is_new : named_axes(axes, x.shape.size() + axes.size()))
        shape.push_back(is_new || next == x.shape.size() ? 1 : x.shape[next++]);
    return reshaped(x, shape);
}

Array transpose(const Call& call) {
    const Array& x = call.input(0);
    Integers reversed(x.shape.size());
    std::iota(reversed.rbegin(), reversed.rend(), 0);
    const Integers order = call.node.integers("perm", reversed), old_steps = steps_of(x.shape);
    if (!std::ranges::is_permutation(order, reversed))
        fail("its perm is no order of {} axes", reversed.size());
    Integers shape, steps;
    for (const int64_t axis : order) {
        shape.push_back(x.shape[axis]);
        steps.push_back(old_steps[axis]);
    }
    return strided(x, shape, steps);
}

Array concatenate(const Call& call) {
    Integers shape = call.input(0).shape;
    const size_t axis = resolve_axis(call.node.integer("axis", 1), shape.size());
    shape[axis] = 0;
    for (size_t i = 0; i < call.inputs.size(); ++i) {
        Integers other = call.input(i).shape;
        if (other.size() == shape.size()) other[axis] = shape[axis] += other[axis];
        if (other != shape) fail("its inputs differ in shape");
    }
    Array y = make_array(shape, call.input(0).is_float);
    const size_t rows = count_sides(shape, 0, axis), row_length = count_sides(shape, axis, shape.size());
    size_t column = 0;
    for (const Array* x : call.inputs) {
        const size_t length = count_sides(x->shape, axis, shape.size());
        for (size_t row = 0; row < rows && length > 0; ++row)
            copy_values(*x, row * length, length, y, row * row_length + column);
        column += length;
    }
    return y;
}

Array slice(const Call& call) {
    const Array& x = call.input(0);
    const Integers starts = call.list(1, "starts"), ends = call.list(2, "ends");
    const Integers axes = call.list(3, "axes"), strides = call.list(4, "steps");
    const auto fits = [&](const Integers& list) { return list.empty() || list.size() == starts.size(); };
    if (ends.size() != starts.size() || !fits(axes) || !fits(strides)) fail("its lists differ in length");

    Integers shape = x.shape, steps = steps_of(shape);
    int64_t start = 0;
    for (size_t i = 0; i < starts.size(); ++i) {
        const size_t axis = resolve_axis(axes.empty() ? static_cast<int64_t>(i) : axes[i], shape.size());
        const int64_t side = shape[axis];
        if (side == 0) continue;
        const int64_t stride = strides.empty() ? 1 : std::clamp(strides[i], -side, side);
        if (stride == 0) fail("it has a step of 0");
        const int64_t back = stride < 0 ? 1 : 0;
        const auto place = [&](int64_t index, int64_t lowest) {
            return std::clamp(index < 0 ? index + side : index, lowest, side - back);
        };
        const int64_t first = place(starts[i], 0), distance = place(ends[i], -back) - first;
        shape[axis] = std::max<int64_t>((distance + stride + 2 * back - 1) / stride, 0);
        start += first * steps[axis];
        if (shape[axis] > 1) steps[axis] *= stride;
    }
    return strided(x, shape, steps, start);
}

Array gather(const Call& call) {
    const Array &x = call.input(0), &indices = call.input(1);
    const size_t axis = resolve_axis(call.node.integer("axis", 0), x.shape.size());
    Integers shape = x.shape;
    shape.insert(shape.erase(shape.begin() + static_cast<ptrdiff_t>(axis)), indices.shape.begin(),
                 indices.shape.end());
    Array y = make_array(shape, x.is_float);
    const size_t length = count_sides(x.shape, axis + 1, x.shape.size());
    for (size_t row = 0, done = 0; done < y.count(); ++row) {
        for (const int64_t index : integers_of(indices)) {
            copy_values(x, (row * x.shape[axis] + resolve_index(index, x.shape[axis])) * length, length, y,
                        done);
            done += length;
        }
    }
    return y;
}

/// Exports have it for an assignment to a slice.
Array scatter(const Call& call) {
    Array y = call.input(0);
    const Array &indices = call.input(1), &updates = call.input(2);
    const size_t depth = indices.shape.empty() ? 0 : static_cast<size_t>(indices.shape.back());
    if (depth < 1 || depth > y.shape.size() || call.node.text("reduction", "none") != "none")
        fail("Stoker does not have this kind of scatter");
    const Integers &places = integers_of(indices), steps = steps_of(y.shape);
    const size_t length = count_sides(y.shape, depth, y.shape.size()), count = places.size() / depth;
    if (count * length != updates.count()) fail("its indices and its updates differ in number");
    for (size_t i = 0; i < count; ++i) {
        size_t offset = 0;
        for (size_t axis = 0; axis < depth; ++axis)
            offset += resolve_index(places[i * depth + axis], y.shape[axis]) * steps[axis];
        copy_values(updates, i * length, length, y, offset);
    }
    return y;
}

Array expand(const Call& call) {
    return broadcast(call.input(0), broadcast_shape(call.input(0).shape, integers_of(call.input(1))));
}

Array tile(const Call& call) {
    Array y = call.input(0);
    const Integers& repeats = integers_of(call.input(1));
    if (repeats.size() != y.shape.size()) fail("it needs a count for each axis");
    for (size_t axis = 0; axis < repeats.size(); ++axis) {
        Integers shape = y.shape;
        const auto rows = static_cast<int64_t>(count_sides(shape, 0, axis));
        const auto length = static_cast<int64_t>(count_sides(shape, axis, shape.size()));
        y = strided(y, {rows, repeats[axis], length}, {length, 0, 1});
        shape[axis] *= repeats[axis];
        y = reshaped(std::move(y), shape);
    }
    return y;
}

Array range(const Call& call) {
    const auto scalar = [&](size_t index) { return reshaped(call.input(index), {}).at(0); };
    const double start = scalar(0), step = scalar(2), count = std::ceil((scalar(1) - start) / step);
    if (!std::isfinite(count)) fail("it has no end");
    Array y = make_array({static_cast<int64_t>(std::clamp(count, 0.0, 1e12))}, call.input(0).is_float);
    for (size_t i = 0; i < y.count(); ++i) put(y, i, start + static_cast<double>(i) * step);
    return y;
}

Array converted(const Array& x, bool is_float) {
    if (x.is_float == is_float) return x;
    Array y = make_array(x.shape, is_float);
    for (size_t i = 0; i < y.count(); ++i) put(y, i, x.at(i));
    return y;
}

Array cast(const Call& call) {
    const Array& x = call.input(0);
    const int64_t type = call.node.integer("to", 0);
    if (type != kBoolType) return converted(x, is_float_type(type));
    Array y = make_array(x.shape, false);
    for (size_t i = 0; i < y.count(); ++i) y.integers[i] = x.at(i) != 0 ? 1 : 0;
    return y;
}

constexpr Operator kOperators[] = {
    {"Cast", cast},
    {"CastLike", [](const Call& call) { return converted(call.input(0), call.input(1).is_float); }},
    {"Concat", concatenate},
    {"Constant", constant},
    {"ConstantOfShape", constant_of_shape},
    {"Expand", expand},
    {"Flatten", flatten},
    {"Gather", gather},
    {"Range", range},
    {"Reshape", reshape},
    {"ScatterND", scatter},
    {"Slice", slice},
    {"Squeeze", squeeze},
    {"Tile", tile},
    {"Transpose", transpose},
    {"Unsqueeze", unsqueeze},
};

}  // namespace

std::span<const Operator> movement_operators() {
    return kOperators;
}

Array shape_operator(const Node& node, const Integers& shape) {
    const int64_t rank = std::ssize(shape);
    const auto place = [&](int64_t axis) {
        return std::clamp<int64_t>(axis < 0 ? axis + rank : axis, 0, rank);
    };
    const int64_t start = place(node.integer("start", 0)),
                  end = std::max(start, place(node.integer("end", rank)));
    return {{end - start}, false, {}, Integers(shape.begin() + start, shape.begin() + end)};
}

std::vector<Array> split_operator(const Call& call) {
    const Array& x = call.input(0);
    const size_t axis = resolve_axis(call.node.integer("axis", 0), x.shape.size());
    const int64_t side = x.shape[axis], parts = std::ssize(call.node.outputs);
    const Integers sizes = call.list(1, "split"), steps = steps_of(x.shape);
    if (!sizes.empty() && std::ssize(sizes) != parts)
        fail("it has {} sizes for {} outputs", sizes.size(), parts);
    std::vector<Array> results;
    Integers shape = x.shape;
    for (int64_t part = 0, first = 0; part < parts; ++part, first += shape[axis]) {
        shape[axis] = sizes.empty() ? std::min((side + parts - 1) / parts, side - first) : sizes[part];
        if (shape[axis] > side - first) fail("its parts are more than the {} that it splits", side);
        results.push_back(strided(x, shape, steps, first * steps[axis]));
    }
    return results;
}

}  // namespace stoker::onnx
