#include "stoker/onnx/reader.h"

#include <algorithm>
#include <cstdio>
#include <cstring>
#include <protozero/pbf_reader.hpp>
#include <type_traits>

#include "onnx/fields.h"
#include "stoker/base/error.h"
#include "stoker/base/file_system.h"
#include "stoker/base/text.h"
#include "stoker/math/half.h"

namespace stoker::onnx {
namespace {

using Message = protozero::pbf_reader;
using Wire = protozero::pbf_wire_type;

constexpr size_t kMaxRank = 8;
constexpr int64_t kMaxValues = int64_t{1} << 29;
/// Nodes, names, attributes and tensors together. Each takes far more memory than bytes in the file.
constexpr size_t kMaxEntries = 1'000'000;
constexpr size_t kMaxNameBytes = 4096;
/// A model starts with its ir_version.
constexpr char kFirstByte = model::kIrVersion << 3;

/// protozero only asserts this.
Message& expect(Message& field, Wire wire) {
    if (field.wire_type() != wire) fail("it is damaged, or is not an ONNX file");
    return field;
}

int64_t integer_of(Message& field) {
    return expect(field, Wire::varint).get_int64();
}

Message message_of(Message& field) {
    return expect(field, Wire::length_delimited).get_message();
}

std::string_view bytes_of(Message& field) {
    const protozero::data_view view = expect(field, Wire::length_delimited).get_view();
    return {view.data(), view.size()};
}

// A repeated field may be packed or not.

void append_integers(Message& field, Integers& list) {
    if (field.wire_type() != Wire::length_delimited) return list.push_back(integer_of(field));
    for (const int64_t item : field.get_packed_int64()) list.push_back(item);
}

void append_floats(Message& field, std::vector<float>& list) {
    if (field.wire_type() != Wire::length_delimited)
        return list.push_back(expect(field, Wire::fixed32).get_float());
    for (const float item : field.get_packed_float()) list.push_back(item);
}

void append_doubles(Message& field, std::vector<float>& list) {
    if (field.wire_type() != Wire::length_delimited)
        return list.push_back(static_cast<float>(expect(field, Wire::fixed64).get_double()));
    for (const double item : field.get_packed_double()) list.push_back(static_cast<float>(item));
}

template <typename Stored, typename Held>
void unpack(std::string_view bytes, std::vector<Held>& values) {
    if (bytes.size() % sizeof(Stored) != 0) fail("a tensor ends in the middle of a value, so it is damaged");
    values.resize(bytes.size() / sizeof(Stored));
    const char* next = bytes.data();
    for (Held& held : values) {
        Stored stored;
        std::memcpy(&stored, next, sizeof stored);
        next += sizeof stored;
        if constexpr (std::is_arithmetic_v<Stored>) {
            held = static_cast<Held>(stored);  // NOLINT(bugprone-signed-char-misuse): int8 is a number here
        } else {
            held = widen(stored);
        }
    }
}

void unpack_bytes(std::string_view bytes, int64_t type, Array& array) {
    switch (type) {
        case tensor::kFloats: return unpack<float>(bytes, array.floats);
        case tensor::kFloat16: return unpack<Float16>(bytes, array.floats);
        case tensor::kBFloat16: return unpack<BFloat16>(bytes, array.floats);
        case tensor::kDouble: return unpack<double>(bytes, array.floats);
        case kBoolType:
        case tensor::kUint8: return unpack<uint8_t>(bytes, array.integers);
        case tensor::kInt8: return unpack<int8_t>(bytes, array.integers);
        case tensor::kUint16: return unpack<uint16_t>(bytes, array.integers);
        case tensor::kInt16: return unpack<int16_t>(bytes, array.integers);
        case tensor::kUint32: return unpack<uint32_t>(bytes, array.integers);
        case tensor::kInt32: return unpack<int32_t>(bytes, array.integers);
        case tensor::kUint64:
        case tensor::kIntegers: return unpack<int64_t>(bytes, array.integers);
        default:
            fail("it has a tensor of type {}, which Stoker does not read. Export in FP32 or FP16.", type);
    }
}

/// Outside raw bytes, the bits of a 16-bit float are stored as an integer.
void widen_halves(int64_t type, Array& array) {
    for (const int64_t item : array.integers) {
        const auto bits = static_cast<uint16_t>(item);
        array.floats.push_back(type == tensor::kFloat16 ? widen(Float16{bits}) : widen(BFloat16{bits}));
    }
    array.integers = {};
}

/// The field `number` of a message, or an empty message.
Message child(Message parent, int number) {
    return parent.next(number) ? message_of(parent) : Message();
}

/// ONNX asks that a node follow those that it reads, but the usual converter to FP16 appends its casts. Nodes
/// that are in order stay so.
std::vector<Node> in_running_order(std::vector<Node> nodes) {
    std::map<std::string_view, size_t> makers;
    for (size_t i = 0; i < nodes.size(); ++i) {
        for (const std::string& name : nodes[i].outputs) makers.emplace(name, i);
    }
    makers.erase("");
    std::vector<size_t> order, path, next_input(nodes.size());
    std::vector<bool> seen(nodes.size());
    const auto enter = [&](size_t index) {
        if (!seen[index]) path.push_back(index);
        seen[index] = true;
    };
    for (size_t i = 0; i < nodes.size(); ++i) {
        for (enter(i); !path.empty();) {
            const size_t index = path.back();
            if (next_input[index] == nodes[index].inputs.size()) {
                order.push_back(index);
                path.pop_back();
            } else if (const auto maker = makers.find(nodes[index].inputs[next_input[index]++]);
                       maker != makers.end()) {
                enter(maker->second);
            }
        }
    }
    std::vector<Node> sorted;
    sorted.reserve(nodes.size());
    for (const size_t index : order) sorted.push_back(std::move(nodes[index]));
    return sorted;
}

class Parser {
public:
    explicit Parser(std::optional<Path> folder) : folder_(std::move(folder)) {}

    Document parse(std::string_view bytes) {
        if (!bytes.starts_with(kFirstByte)) fail("it is not an ONNX file");
        for (Message field(bytes.data(), bytes.size()); field.next();) {
            switch (field.tag()) {
                case model::kProducer: document_.producer = name_of(field); break;
                case model::kGraph: read_graph(message_of(field)); break;
                case model::kImport: read_import(message_of(field)); break;
                case model::kProperty: read_pair(message_of(field), document_.properties); break;
                default: field.skip();
            }
        }
        if (document_.nodes.empty()) fail("it has no nodes, so it is cut short or is not an ONNX file");
        if (document_.operator_set < 1) fail("it names no operator set, so it is cut short or damaged");
        std::erase_if(document_.inputs,
                      [&](const Input& input) { return document_.initializers.contains(input.name); });
        document_.nodes = in_running_order(std::move(document_.nodes));
        return std::move(document_);
    }

private:
    using Pairs = std::map<std::string, std::string>;

    void count_entry() {
        if (++entries_ > kMaxEntries)
            fail("it is past the limit of {} nodes, names and attributes", kMaxEntries);
    }

    std::string name_of(Message& field) {
        count_entry();
        const std::string_view name = bytes_of(field);
        if (name.size() > kMaxNameBytes) fail("a name in it is past the limit of {} bytes", kMaxNameBytes);
        return std::string(name);
    }

    void read_import(Message field) {
        std::string domain;
        int64_t version = 0;
        while (field.next()) {
            switch (field.tag()) {
                case model::kImportDomain: domain = name_of(field); break;
                case model::kImportVersion: version = integer_of(field); break;
                default: field.skip();
            }
        }
        if (domain.empty() || domain == "ai.onnx") document_.operator_set = version;
    }

    void read_pair(Message field, Pairs& pairs) {
        std::string key;
        std::string_view text;
        while (field.next()) {
            switch (field.tag()) {
                case model::kKey: key = name_of(field); break;
                case model::kValue: text = bytes_of(field); break;
                default: field.skip();
            }
        }
        pairs[key] = text;
    }

    void read_graph(Message field) {
        while (field.next()) {
            count_entry();
            switch (field.tag()) {
                case graph::kNode: document_.nodes.push_back(read_node(message_of(field))); break;
                case graph::kInput: document_.inputs.push_back(read_value(message_of(field))); break;
                case graph::kOutput: document_.outputs.push_back(read_value(message_of(field)).name); break;
                case graph::kInitializer: {
                    std::string name;
                    Array array = read_tensor(message_of(field), name);
                    document_.initializers[name] = std::move(array);
                    break;
                }
                default: field.skip();
            }
        }
    }

    Input read_value(const Message& message) {
        Input input;
        if (Message field = message; field.next(value::kName)) input.name = name_of(field);
        Message sides = child(child(child(message, value::kType), value::kTensor), value::kShape);
        while (sides.next(value::kDimension)) {
            count_entry();
            Message side = message_of(sides);
            input.shape.push_back(side.next(value::kSize) ? std::max<int64_t>(integer_of(side), 0) : 0);
        }
        return input;
    }

    Node read_node(Message field) {
        Node result;
        while (field.next()) {
            switch (field.tag()) {
                case node::kInput: result.inputs.push_back(name_of(field)); break;
                case node::kOutput: result.outputs.push_back(name_of(field)); break;
                case node::kName: result.name = name_of(field); break;
                case node::kOperation: result.operation = name_of(field); break;
                case node::kDomain: result.domain = name_of(field); break;
                case node::kAttribute: read_attribute(message_of(field), result); break;
                default: field.skip();
            }
        }
        if (result.domain == "ai.onnx") result.domain.clear();
        return result;
    }

    /// Passes over graphs and lists of texts, which no operator of a detector has.
    void read_attribute(Message field, Node& owner) {
        std::string key, unused;
        std::optional<std::string_view> text;
        std::optional<Array> tensor_value;
        Array list;
        bool is_list = true;
        while (field.next()) {
            is_list = is_list && field.tag() != attribute::kFloat && field.tag() != attribute::kInteger;
            switch (field.tag()) {
                case attribute::kName: key = name_of(field); break;
                case attribute::kText: text = bytes_of(field); break;
                case attribute::kTensor: tensor_value = read_tensor(message_of(field), unused); break;
                case attribute::kFloat:
                case attribute::kFloats: append_floats(field, list.floats); break;
                case attribute::kInteger:
                case attribute::kIntegers: append_integers(field, list.integers); break;
                default: field.skip();
            }
        }
        list.is_float = !list.floats.empty();
        if (list.is_float) list.integers.clear();
        if (is_list || list.count() != 1) list.shape = {static_cast<int64_t>(list.count())};
        if (text) {
            owner.texts[key] = *text;
        } else {
            owner.numbers[key] = tensor_value ? std::move(*tensor_value) : std::move(list);
        }
    }

    Array read_tensor(Message field, std::string& name) {
        Array array;
        int64_t type = 0;
        std::string_view bytes;
        Pairs external;
        while (field.next()) {
            switch (field.tag()) {
                case tensor::kDimension: append_integers(field, array.shape); break;
                case tensor::kType: type = integer_of(field); break;
                case tensor::kName: name = name_of(field); break;
                case tensor::kBytes: bytes = bytes_of(field); break;
                case tensor::kFloatData: append_floats(field, array.floats); break;
                case tensor::kDoubleData: append_doubles(field, array.floats); break;
                case tensor::kInt32Data:
                case tensor::kInt64Data:
                case tensor::kUint64Data: append_integers(field, array.integers); break;
                case tensor::kExternal: read_pair(message_of(field), external); break;
                default: field.skip();
            }
        }
        const size_t count = count_values(array.shape);
        array.is_float = is_float_type(type);
        if (type == tensor::kFloat16 || type == tensor::kBFloat16) widen_halves(type, array);
        if (!external.empty()) {
            unpack_bytes(read_external(external), type, array);
        } else if (array.count() == 0) {
            unpack_bytes(bytes, type, array);
        }
        if (array.count() != count || array.floats.size() + array.integers.size() != count)
            fail("the tensor '{}' needs {} values and has {}, so it is damaged", name, count, array.count());
        return array;
    }

    /// The file's author chooses the name, so it must not lead anywhere else.
    std::string read_external(Pairs& entries) {
        const std::string& name = entries["location"];
        if (!folder_ || name.find_first_of(std::string_view("/\\:\0", 4)) != std::string::npos ||
            is_link(*folder_ / to_path(name))) {
            fail("its weights are in '{}', and Stoker reads them only from a plain file in the same folder",
                 name);
        }
        const Path path = *folder_ / to_path(name);
        const FileInfo info = file_info(path);
        if (info.kind != FileKind::file)
            fail("its weights are in '{}', which is missing. Put it in the same folder.", name);

        const auto size = static_cast<double>(info.bytes);
        const auto number = [&](const std::string& key, double fallback) {
            return entries.contains(key) ? parse_number(entries[key]).value_or(-1) : fallback;
        };
        const double offset = number("offset", 0), length = number("length", size - offset);
        if (offset < 0 || length < 0 || offset + length > size)
            fail("its weights are in '{}', which is cut short or belongs to another export", name);
        external_bytes_ += static_cast<uint64_t>(length);
        if (external_bytes_ > kMaxFileBytes)
            fail("its weights are past the limit of {}", format_bytes(kMaxFileBytes));

        std::string bytes(static_cast<size_t>(length), '\0');
        const File file = open_for_reading(path);
        if (!seek_to(file.get(), static_cast<uint64_t>(offset)) ||
            std::fread(bytes.data(), 1, bytes.size(), file.get()) != bytes.size())
            fail("its weights are in '{}', which cannot be read", name);
        return bytes;
    }

    std::optional<Path> folder_;
    Document document_;
    size_t entries_ = 0;
    uint64_t external_bytes_ = 0;
};

}  // namespace

bool is_float_type(int64_t type) {
    return type == tensor::kFloats || type == tensor::kFloat16 || type == tensor::kBFloat16 ||
           type == tensor::kDouble;
}

size_t count_values(const Integers& shape) {
    if (shape.size() > kMaxRank) fail("a tensor has {} axes, and the limit is {}", shape.size(), kMaxRank);
    // Empty sides count as 1, so that no product of any of the sides can overflow.
    int64_t bound = 1;
    for (const int64_t side : shape) {
        if (side < 0) fail("a tensor has a side of {}", side);
        if (side > kMaxValues / bound) fail("a tensor is past the limit of 2^29 values");
        bound *= std::max<int64_t>(side, 1);
    }
    return std::ranges::count(shape, 0) > 0 ? 0 : static_cast<size_t>(bound);
}

int64_t Node::integer(const std::string& key, int64_t fallback) const {
    const Integers list = integers(key);
    return list.size() == 1 ? list[0] : fallback;
}

float Node::number(const std::string& key, float fallback) const {
    const auto found = numbers.find(key);
    return found != numbers.end() && found->second.count() == 1 ? static_cast<float>(found->second.at(0))
                                                                : fallback;
}

Integers Node::integers(const std::string& key, const Integers& fallback) const {
    const auto found = numbers.find(key);
    return found != numbers.end() ? found->second.integers : fallback;
}

std::string Node::text(const std::string& key, const std::string& fallback) const {
    const auto found = texts.find(key);
    return found != texts.end() ? found->second : fallback;
}

Document parse_document(std::string_view bytes, const std::string& file, const std::optional<Path>& folder) {
    try {
        return Parser(folder).parse(bytes);
    } catch (const protozero::end_of_buffer_exception&) {
        fail("{}: it is cut short, or is not an ONNX file. Download or export it again.", file);
    } catch (const protozero::exception&) {
        fail("{}: it is damaged, or is not an ONNX file", file);
    } catch (const Error& error) {
        fail("{}: {}", file, error.what());
    }
}

Document read_document(const Path& path) {
    const std::string name = to_text(path);
    const FileInfo info = file_info(path);
    if (info.kind == FileKind::folder || info.kind == FileKind::stream)
        fail("{}: it is not a plain file", name);
    if (info.bytes > kMaxFileBytes) {
        fail("{}: it has {}, and an ONNX file holds at most {}", name, format_bytes(info.bytes),
             format_bytes(kMaxFileBytes));
    }
    if (std::fgetc(open_for_reading(path).get()) != kFirstByte) fail("{}: it is not an ONNX file", name);
    return parse_document(read_file(path), name, path.parent_path());
}

}  // namespace stoker::onnx
