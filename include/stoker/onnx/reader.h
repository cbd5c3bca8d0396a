#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "stoker/base/files.h"
#include "stoker/onnx/graph.h"

namespace stoker::onnx {

/// The most that protobuf allows in one message.
constexpr uint64_t kMaxFileBytes = (uint64_t{1} << 31) - 1;

/// A tensor in row-major order. All floating types are held as floats, and integers and booleans in 64 bits.
struct Array {
    Integers shape;
    bool is_float = true;
    std::vector<float> floats;
    Integers integers;

    size_t count() const { return is_float ? floats.size() : integers.size(); }
    double at(size_t index) const { return is_float ? floats[index] : static_cast<double>(integers[index]); }
};

/// The number of values of this shape. Throws if a side is negative, or if they are too many.
size_t count_values(const Integers& shape);

/// Whether one of ONNX's numbers for types stands for a floating one.
bool is_float_type(int64_t type);
constexpr int64_t kBoolType = 9;

struct Node {
    std::string operation, name;
    std::string domain;                        ///< Empty for ONNX's own operators.
    std::vector<std::string> inputs, outputs;  ///< An empty name is an optional one that is left out.
    std::map<std::string, Array> numbers;      ///< The attributes that are numbers, lists or tensors.
    std::map<std::string, std::string> texts;

    int64_t integer(const std::string& key, int64_t fallback) const;
    float number(const std::string& key, float fallback) const;
    Integers integers(const std::string& key, const Integers& fallback = {}) const;
    std::string text(const std::string& key, const std::string& fallback) const;
};

struct Input {
    std::string name;
    Integers shape;  ///< A free side is 0.
};

/// What an ONNX file holds. Nothing says that its nodes fit together.
struct Document {
    int64_t operator_set = 0;
    std::string producer;
    std::map<std::string, std::string> properties;
    std::vector<Input> inputs;  ///< Without those that are initializers.
    std::vector<std::string> outputs;
    std::map<std::string, Array> initializers;
    std::vector<Node> nodes;  ///< Each follows those that it reads, unless they form a cycle.
};

/// Throws an Error that starts with `file`. Time and memory are in proportion to the bytes. Weights that lie
/// in another file are read only if `folder` is given, and only from a file directly in it.
Document parse_document(std::string_view bytes, const std::string& file,
                        const std::optional<Path>& folder = std::nullopt);
/// A file that is foreign or too large is refused before it is read.
Document read_document(const Path& path);

}  // namespace stoker::onnx
