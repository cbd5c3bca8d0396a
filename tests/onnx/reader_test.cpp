#include "stoker/onnx/reader.h"

#include <filesystem>
#include <protozero/pbf_writer.hpp>

#include "support/support.h"

namespace stoker::test {
namespace {

using Writer = protozero::pbf_writer;

/// A model with one node and the tensor "w" of two values, by the numbers of onnx.proto.
std::string model_with(int type, const std::function<void(Writer&)>& write_values, int64_t count = 2) {
    std::string file;
    Writer model(file);
    model.add_int64(1, 8);
    {
        Writer graph(model, 7);
        Writer(graph, 1).add_string(4, "Identity");
        Writer tensor(graph, 5);
        tensor.add_int64(1, count);
        tensor.add_int32(2, type);
        tensor.add_string(8, "w");
        write_values(tensor);
    }
    Writer(model, 8).add_int64(2, 17);
    return file;
}

std::string model_with_weights_in(const std::string& location, const char* offset = "4") {
    return model_with(1, [&](Writer& tensor) {
        for (const auto& [key, value] :
             {std::pair("location", location.c_str()), std::pair("offset", offset)}) {
            Writer entry(tensor, 13);
            entry.add_string(1, key);
            entry.add_string(2, value);
        }
    });
}

std::vector<float> weights_of(const std::string& file) {
    return onnx::parse_document(file, "a.onnx").initializers.at("w").floats;
}

}  // namespace

TEST_CASE("the reader finds what the writer wrote, and refuses every part of it") {
    onnx::Graph graph;
    graph.input("x", {onnx::Graph::kBatch, 3}, "");
    const std::string factor = graph.scalar(0.25F);
    const std::string y = graph.node(
        "Odd", {"x", "", factor}, {{"i", -2}, {"f", 1.5F}, {"s", "text"}, {"list", onnx::Integers{4, -5}}});
    graph.output("y", {y}, {1, 3}, "");
    const std::string file = graph.finish();

    const onnx::Document document = onnx::parse_document(file, "a.onnx");
    CHECK(document.operator_set == 13);
    CHECK(document.inputs.at(0).shape == onnx::Integers{0, 3});
    CHECK(document.outputs == std::vector<std::string>{"y"});
    CHECK(document.initializers.at(factor).floats == std::vector{0.25F});
    const onnx::Node& node = document.nodes.at(0);
    CHECK(node.inputs == std::vector<std::string>{"x", "", factor});
    CHECK(node.integer("i", 0) == -2);
    CHECK(node.number("f", 0) == 1.5F);
    CHECK(node.text("s", "") == "text");
    CHECK(node.integers("list") == onnx::Integers{4, -5});

    for (size_t length = 0; length < file.size(); ++length)
        CHECK_CONTAINS(error_of([&] { onnx::parse_document(file.substr(0, length), "a.onnx"); }),
                       "a.onnx: it");
}

TEST_CASE("floats are read in each of their forms") {
    const std::vector<float> values = {1.5F, -2};
    const int halves[] = {0x3e00, 0xc000};
    CHECK(weights_of(model_with(
              1, [&](Writer& t) { t.add_packed_float(4, values.begin(), values.end()); })) == values);
    CHECK(weights_of(model_with(10, [&](Writer& t) { t.add_packed_int32(5, halves, halves + 2); })) ==
          values);
    CHECK(weights_of(model_with(10, [](Writer& t) { t.add_bytes(9, "\x00\x3e\x00\xc0", 4); })) == values);
    CHECK(weights_of(model_with(16, [](Writer& t) { t.add_bytes(9, "\xc0\x3f\x00\xc0", 4); })) == values);

    const auto one_value = [](Writer& t) { t.add_float(4, 1); };
    CHECK_CONTAINS(error_of([&] { weights_of(model_with(1, one_value)); }), "'w' needs 2 values and has 1");
    CHECK_CONTAINS(error_of([&] { weights_of(model_with(1, one_value, int64_t{1} << 40)); }),
                   "past the limit");
    CHECK_CONTAINS(error_of([&] { weights_of(model_with(1, [](Writer& t) { t.add_int32(9, 1); })); }),
                   "damaged");
}

TEST_CASE("weights in another file are read only from the same folder") {
    const TempFolder folder;
    const std::string_view bytes("skip\x00\x00\xc0\x3f\x00\x00\x00\xc0", 12);
    const Path outside = folder.write("outside.data", bytes);
    folder.write("model/a.data", bytes);
    const auto read = [&](const std::string& file) {
        return onnx::read_document(folder.write("model/a.onnx", file));
    };

    CHECK(read(model_with_weights_in("a.data")).initializers.at("w").floats == std::vector{1.5F, -2.F});
    for (const std::string& location : {std::string("../outside.data"), to_text(outside)})
        CHECK_CONTAINS(error_of([&] { read(model_with_weights_in(location)); }),
                       "only from a plain file in the same folder");
    CHECK_CONTAINS(error_of([&] { read(model_with_weights_in("b.data")); }), "'b.data', which is missing");
    CHECK_CONTAINS(error_of([&] { read(model_with_weights_in("a.data", "13")); }), "cut short");
}

TEST_CASE("a foreign or oversized file is refused") {
    const TempFolder folder;
    const Path path = folder.write("a.onnx", "PK\3\4");
    CHECK_CONTAINS(error_of([&] { onnx::read_document(path); }), "a.onnx: it is not an ONNX file");
#ifndef _WIN32  // where the file would not be sparse
    std::filesystem::resize_file(path, onnx::kMaxFileBytes + 1);
    CHECK_CONTAINS(error_of([&] { onnx::read_document(path); }), "holds at most");
#endif
}

}  // namespace stoker::test
