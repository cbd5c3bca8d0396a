#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "stoker/math/activation.h"

namespace stoker::onnx {

using Integers = std::vector<int64_t>;

/// With ONNX's numbers.
enum class Type { f32 = 1, u8 = 2, i8 = 3, i32 = 6, i64 = 7, boolean = 9, f16 = 10 };

/// The graph of a Loop, encoded.
struct Body {
    std::string fields;
};

struct Attribute {
    const char* name;
    std::variant<int, float, const char*, Integers, Body> value;
};

/// Builds an ONNX file. Values are known by their names.
class Graph {
public:
    /// In the shape of an input or an output, the free batch size. In a Reshape, "as it was".
    static constexpr int64_t kBatch = 0;
    /// The other free sides of an input or an output.
    static constexpr int64_t kHeight = -1, kWidth = -2, kClaims = -3;

    /// Later values are named "<scope>/<what>_<number>".
    void enter(std::string scope);

    void input(const std::string& name, const Integers& shape, const std::string& meaning,
               Type type = Type::f32);
    /// Joins the parts along axis 1.
    void output(const std::string& name, const std::vector<std::string>& parts, const Integers& shape,
                const std::string& meaning);
    /// Gives `x` out under that name.
    void result(const std::string& name, const std::string& x, const Integers& shape,
                const std::string& meaning, Type type = Type::f32);
    void describe(const std::string& key, const std::string& value);

    /// Whether floats() and all that builds on it store f32 or f16.
    void compute_in(Type type) { float_type_ = type; }
    /// Throws if a value is too large for that type.
    std::string floats(std::span<const float> values, const Integers& shape);
    std::string scalar(float value) { return floats({&value, 1}, {}); }
    std::string integers(const Integers& values) { return constant(Type::i64, values, {std::ssize(values)}); }
    std::string integer(int64_t value) { return constant(Type::i64, Integers{value}, {}); }
    /// The values must be of that type.
    template <typename T>
    std::string constant(Type type, const std::vector<T>& values, const Integers& shape) {
        return add_constant(type, shape, std::as_bytes(std::span(values)));
    }

    /// Adds a node, and returns its one output.
    std::string node(const char* operation, const std::vector<std::string>& inputs,
                     const std::vector<Attribute>& attributes = {});
    /// The same for so many outputs.
    std::vector<std::string> node_with_outputs(size_t count, const char* operation,
                                               const std::vector<std::string>& inputs,
                                               const std::vector<Attribute>& attributes = {});
    std::string cast(const std::string& x, Type type);
    std::string times(const std::string& x, float factor);
    std::string slice(const std::string& x, int axis, int begin, int end, int step = 1);
    std::string concatenate(const std::vector<std::string>& parts, int axis);
    std::string reshape(const std::string& x, const Integers& shape);

    // Call one of these, once.

    /// The whole file. `version` is that of its inputs, outputs and properties.
    std::string finish(int version = 1);
    /// For a node of another graph, whose values this one may read.
    Body finish_body();

private:
    std::string new_name(std::string_view what);
    void add_node(const char* operation, const std::vector<std::string>& inputs,
                  const std::vector<Attribute>& attributes, const std::vector<std::string>& results);
    std::string add_constant(Type type, const Integers& shape, std::span<const std::byte> bytes);

    std::string graph_, properties_;  ///< Encoded fields of the GraphProto and of the ModelProto.
    std::string scope_;
    int values_in_scope_ = 0;
    Type float_type_ = Type::f32;
};

std::string activate(Graph& graph, Activation kind, const std::string& x);

}  // namespace stoker::onnx
