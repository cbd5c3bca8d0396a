#pragma once

#include <span>
#include <string_view>

#include "import/onnx/operators.h"
#include "stoker/base/error.h"

// What the files of operators share.

namespace stoker::onnx {

/// Of zeros. Throws if it is larger than any tensor of a detector's head.
Array make_array(Integers shape, bool is_float);
/// An integer array rounds towards zero, and saturates.
void put(Array& array, size_t index, double value);

/// The product of the sides from `begin` to before `end`.
size_t count_sides(const Integers& shape, size_t begin, size_t end);
/// The distance between neighbours along each axis.
Integers steps_of(const Integers& shape);
/// The array of `shape` whose first value is x's at `start`, and whose neighbours lie `steps` apart in x.
Array strided(const Array& x, const Integers& shape, const Integers& steps, int64_t start = 0);

Integers broadcast_shape(Integers a, Integers b);
/// `shape` comes from broadcast_shape().
Array broadcast(const Array& x, const Integers& shape);

struct Operator {
    std::string_view name;
    Array (*run)(const Call& call);
};

std::span<const Operator> movement_operators();
std::span<const Operator> elementwise_operators();
std::span<const Operator> mixing_operators();
/// The one operator with several outputs.
std::vector<Array> split_operator(const Call& call);

}  // namespace stoker::onnx
