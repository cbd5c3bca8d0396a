#include "stoker/onnx/graph.h"

#include <fmt/core.h>

#include <bit>
#include <cmath>
#include <protozero/pbf_writer.hpp>

#include "onnx/fields.h"
#include "stoker/base/error.h"
#include "stoker/math/half.h"

namespace stoker::onnx {
namespace {

using Writer = protozero::pbf_writer;

static_assert(std::endian::native == std::endian::little, "ONNX stores its tensors little-endian");

/// Old enough for every runtime in use, and it has all that a detector needs.
constexpr int kIrVersion = 7, kOperatorSet = 13;
/// From Graph::kBatch down.
constexpr const char* kFreeSides[] = {"batch", "height", "width", "claims"};

void write_attribute(Writer& owner, const Attribute& from) {
    Writer out(owner, node::kAttribute);
    out.add_string(attribute::kName, from.name);
    if (const auto* number = std::get_if<int>(&from.value)) out.add_int64(attribute::kInteger, *number);
    if (const auto* number = std::get_if<float>(&from.value)) out.add_float(attribute::kFloat, *number);
    if (const auto* text = std::get_if<const char*>(&from.value)) out.add_string(attribute::kText, *text);
    if (const auto* list = std::get_if<Integers>(&from.value)) {
        for (const int64_t item : *list) out.add_int64(attribute::kIntegers, item);
    }
    if (const auto* body = std::get_if<Body>(&from.value)) out.add_message(attribute::kGraph, body->fields);
    out.add_enum(attribute::kType, attribute::kTypeOfAlternative[from.value.index()]);
}

void write_value(std::string& fields, int field, const std::string& name, const Integers& shape,
                 const std::string& meaning, Type element) {
    Writer owner(fields);
    Writer out(owner, field);
    out.add_string(value::kName, name);
    out.add_string(value::kMeaning, meaning);
    Writer type(out, value::kType);
    Writer tensor_type(type, value::kTensor);
    tensor_type.add_int32(value::kElement, static_cast<int>(element));
    // A scalar has a shape too, which a nested writer would leave out as empty.
    std::string sides;
    Writer dimensions(sides);
    for (const int64_t size : shape) {
        Writer dimension(dimensions, value::kDimension);
        if (size <= Graph::kBatch) {
            dimension.add_string(value::kSymbol, kFreeSides[-size]);
        } else {
            dimension.add_int64(value::kSize, size);
        }
    }
    tensor_type.add_message(value::kShape, sides);
}

}  // namespace

void Graph::enter(std::string scope) {
    scope_ = std::move(scope);
    values_in_scope_ = 0;
}

void Graph::input(const std::string& name, const Integers& shape, const std::string& meaning, Type type) {
    write_value(graph_, graph::kInput, name, shape, meaning, type);
}

void Graph::output(const std::string& name, const std::vector<std::string>& parts, const Integers& shape,
                   const std::string& meaning) {
    add_node("Concat", parts, {{"axis", 1}}, {name});
    write_value(graph_, graph::kOutput, name, shape, meaning, Type::f32);
}

void Graph::result(const std::string& name, const std::string& x, const Integers& shape,
                   const std::string& meaning, Type type) {
    add_node("Identity", {x}, {}, {name});
    write_value(graph_, graph::kOutput, name, shape, meaning, type);
}

void Graph::describe(const std::string& key, const std::string& value) {
    Writer owner(properties_);
    Writer out(owner, model::kProperty);
    out.add_string(model::kKey, key);
    out.add_string(model::kValue, value);
}

std::string Graph::floats(std::span<const float> values, const Integers& shape) {
    if (float_type_ == Type::f32) return add_constant(Type::f32, shape, std::as_bytes(values));
    std::vector<Float16> halves(values.size());
    for (size_t i = 0; i < values.size(); ++i) {
        store(halves[i], values[i]);
        if (!std::isfinite(widen(halves[i])))
            fail("it has the value {:g}, which is too large for FP16. Export it in FP32.", values[i]);
    }
    return constant(Type::f16, halves, shape);
}

std::string Graph::node(const char* operation, const std::vector<std::string>& inputs,
                        const std::vector<Attribute>& attributes) {
    return node_with_outputs(1, operation, inputs, attributes)[0];
}

std::vector<std::string> Graph::node_with_outputs(size_t count, const char* operation,
                                                  const std::vector<std::string>& inputs,
                                                  const std::vector<Attribute>& attributes) {
    std::vector<std::string> results(count);
    for (std::string& name : results) name = new_name(operation);
    add_node(operation, inputs, attributes, results);
    return results;
}

std::string Graph::cast(const std::string& x, Type type) {
    return node("Cast", {x}, {{"to", static_cast<int>(type)}});
}

std::string Graph::times(const std::string& x, float factor) {
    return factor == 1 ? x : node("Mul", {x, scalar(factor)});
}

std::string Graph::slice(const std::string& x, int axis, int begin, int end, int step) {
    return node("Slice", {x, integers({begin}), integers({end}), integers({axis}), integers({step})});
}

std::string Graph::concatenate(const std::vector<std::string>& parts, int axis) {
    return parts.size() == 1 ? parts[0] : node("Concat", parts, {{"axis", axis}});
}

std::string Graph::reshape(const std::string& x, const Integers& shape) {
    return node("Reshape", {x, integers(shape)});
}

std::string Graph::finish(int version) {
    Writer(graph_).add_string(graph::kName, "detector");
    std::string file;
    file.reserve(graph_.size() + properties_.size() + 256);
    Writer out(file);
    out.add_int64(model::kIrVersion, kIrVersion);
    out.add_string(model::kProducer, "Stoker");
    out.add_string(model::kProducerVersion, STOKER_VERSION);
    out.add_int64(model::kVersion, version);
    out.add_message(model::kGraph, graph_);
    {
        Writer operators(out, model::kImport);
        operators.add_string(model::kImportDomain, "");
        operators.add_int64(model::kImportVersion, kOperatorSet);
    }
    file += properties_;
    return file;
}

Body Graph::finish_body() {
    Writer(graph_).add_string(graph::kName, scope_);
    return {std::move(graph_)};
}

std::string Graph::new_name(std::string_view what) {
    return fmt::format("{}/{}_{}", scope_, what, values_in_scope_++);
}

void Graph::add_node(const char* operation, const std::vector<std::string>& inputs,
                     const std::vector<Attribute>& attributes, const std::vector<std::string>& results) {
    Writer owner(graph_);
    Writer out(owner, graph::kNode);
    for (const std::string& name : inputs) out.add_string(node::kInput, name);
    for (const std::string& name : results) out.add_string(node::kOutput, name);
    out.add_string(node::kName, results[0] + "_node");
    out.add_string(node::kOperation, operation);
    for (const Attribute& item : attributes) write_attribute(out, item);
}

std::string Graph::add_constant(Type type, const Integers& shape, std::span<const std::byte> bytes) {
    std::string name = new_name("constant");
    Writer owner(graph_);
    Writer out(owner, graph::kInitializer);
    for (const int64_t size : shape) out.add_int64(tensor::kDimension, size);
    out.add_int32(tensor::kType, static_cast<int>(type));
    out.add_string(tensor::kName, name);
    out.add_bytes(tensor::kBytes, reinterpret_cast<const char*>(bytes.data()), bytes.size());
    return name;
}

}  // namespace stoker::onnx
