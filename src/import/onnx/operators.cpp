#include "import/onnx/operators.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "import/onnx/array_tools.h"

namespace stoker::onnx {
namespace {

constexpr size_t kMaxValues = size_t{1} << 26;

std::pair<OperatorKind, const Operator*> find_operator(const Node& node) {
    for (const auto& [kind, table] : {std::pair(OperatorKind::movement, movement_operators()),
                                      std::pair(OperatorKind::elementwise, elementwise_operators()),
                                      std::pair(OperatorKind::mixing, mixing_operators())}) {
        const auto found = std::ranges::find(table, std::string_view(node.operation), &Operator::name);
        if (found != table.end()) return {kind, &*found};
    }
    return {node.operation == "Split" ? OperatorKind::movement : OperatorKind::unknown, nullptr};
}

template <typename T>
void copy_strided(const T* source, const Integers& shape, const Integers& steps, int64_t offset,
                  std::vector<T>& target) {
    const size_t last = shape.size() - 1;
    const int64_t length = shape[last], step = steps[last];
    Integers place(shape.size());
    for (T *next = target.data(), *end = next + target.size(); next != end;) {
        for (int64_t i = 0; i < length; ++i) *next++ = source[offset + i * step];
        for (size_t axis = last; axis-- > 0;) {
            offset += steps[axis];
            if (++place[axis] < shape[axis]) break;
            offset -= steps[axis] * std::exchange(place[axis], 0);
        }
    }
}

}  // namespace

const Array& Call::input(size_t index) const {
    if (!has(index)) fail("it lacks its input number {}", index);
    return *inputs[index];
}

Integers Call::list(size_t index, const std::string& key) const {
    return has(index) ? inputs[index]->integers : node.integers(key);
}

OperatorKind kind_of(const Node& node) {
    return node.domain.empty() ? find_operator(node).first : OperatorKind::unknown;
}

std::vector<Array> evaluate(const Call& call) {
    if (call.node.operation == "Split") return split_operator(call);
    const Operator* found = find_operator(call.node).second;
    if (found == nullptr) fail("Stoker does not have this operator at such a place");
    std::vector<Array> results;
    results.push_back(found->run(call));
    return results;
}

size_t resolve_axis(int64_t axis, size_t rank) {
    const auto axes = static_cast<int64_t>(rank);
    if (axis < -axes || axis >= axes) fail("it names axis {} of a tensor that has {}", axis, rank);
    return static_cast<size_t>(axis < 0 ? axis + axes : axis);
}

Array make_array(Integers shape, bool is_float) {
    const size_t count = count_values(shape);
    if (count > kMaxValues) fail("its result is past the limit of 2^26 values. Export with a batch of 1.");
    return {std::move(shape), is_float, std::vector<float>(is_float ? count : 0),
            Integers(is_float ? 0 : count)};
}

void put(Array& array, size_t index, double value) {
    constexpr double kLimit = 0x1p62;
    if (array.is_float) {
        array.floats[index] = static_cast<float>(value);
    } else {
        array.integers[index] =
            std::isnan(value) ? 0 : static_cast<int64_t>(std::clamp(value, -kLimit, kLimit));
    }
}

size_t count_sides(const Integers& shape, size_t begin, size_t end) {
    size_t count = 1;
    for (size_t axis = begin; axis < end; ++axis) count *= static_cast<size_t>(shape[axis]);
    return count;
}

Integers steps_of(const Integers& shape) {
    Integers steps(shape.size(), 1);
    for (size_t axis = shape.size(); axis > 1; --axis) steps[axis - 2] = steps[axis - 1] * shape[axis - 1];
    return steps;
}

Array strided(const Array& x, const Integers& shape, const Integers& steps, int64_t start) {
    if (shape.empty()) return x;
    Array y = make_array(shape, x.is_float);
    copy_strided(x.floats.data(), shape, steps, start, y.floats);
    copy_strided(x.integers.data(), shape, steps, start, y.integers);
    return y;
}

Integers broadcast_shape(Integers a, Integers b) {
    if (a.size() < b.size()) std::swap(a, b);
    for (size_t i = 0; i < b.size(); ++i) {
        int64_t& side = a[a.size() - b.size() + i];
        if (side == 1) side = b[i];
        if (side != b[i] && b[i] != 1)
            fail("its operands have sides of {} and {}, which do not fit", side, b[i]);
    }
    return a;
}

Array broadcast(const Array& x, const Integers& shape) {
    Integers steps = steps_of(x.shape);
    for (size_t axis = 0; axis < steps.size(); ++axis) {
        if (x.shape[axis] == 1) steps[axis] = 0;
    }
    steps.insert(steps.begin(), shape.size() - steps.size(), 0);
    return strided(x, shape, steps);
}

}  // namespace stoker::onnx
