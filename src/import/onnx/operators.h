#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "stoker/onnx/reader.h"

// A plain interpreter for the operators that exports have around their convolutions. It folds constants, and
// shows what a group of nodes does to trial values.

namespace stoker::onnx {

/// A node with the values of its inputs.
struct Call {
    const Node& node;
    int64_t operator_set = 0;
    std::vector<const Array*> inputs;  ///< Null for one that is left out.

    bool has(size_t index) const { return index < inputs.size() && inputs[index] != nullptr; }
    /// Throws if it is left out.
    const Array& input(size_t index) const;
    /// A list that old operator sets have as the attribute `key`, and new ones as an input. It may be empty.
    Integers list(size_t index, const std::string& key) const;
};

enum class OperatorKind {
    unknown,
    movement,     ///< It only rearranges, repeats or makes up values.
    elementwise,  ///< Each result depends on the operands at its own place.
    mixing,
};

OperatorKind kind_of(const Node& node);

/// The node's outputs. Throws an Error that says what does not fit.
std::vector<Array> evaluate(const Call& call);

/// What the operator Shape makes of an input of this shape.
Array shape_operator(const Node& node, const Integers& shape);

/// Counts a negative axis from the end. Throws if there is no such axis.
size_t resolve_axis(int64_t axis, size_t rank);

}  // namespace stoker::onnx
