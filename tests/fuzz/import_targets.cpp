#include <cstdint>
#include <functional>
#include <map>
#include <numeric>

#include "fuzz/targets.h"
#include "import/file_format.h"
#include "import/safetensors.h"
#include "stoker/base/error.h"
#include "stoker/onnx/reader.h"

namespace stoker::fuzz {
namespace {

void read_tensors(std::string_view bytes) {
    const Path path = scratch_file("model.safetensors", bytes);
    format_of(path);
    const SafetensorsFile file(path, "model.safetensors");
    size_t values = 0;
    for (const auto& [name, entry] : file.entries()) {
        const size_t count = file.read(name).size();
        promise(count ==
                    std::accumulate(entry.shape.begin(), entry.shape.end(), uint64_t{1}, std::multiplies<>()),
                "a tensor has the values of its shape");
        values += count;
    }
    promise(2 * values <= bytes.size(), "no byte is read twice");
}

/// Mends the header's length, which would otherwise stop nearly every input whose table has changed.
void run_safetensors(std::string_view bytes) {
    try {
        read_tensors(bytes);
    } catch (const Error&) {
        const size_t table_end = bytes.rfind("}}");
        if (table_end == std::string_view::npos || table_end < sizeof(uint64_t)) throw;
        const uint64_t length = table_end + 2 - sizeof length;
        read_tensors(
            std::string(reinterpret_cast<const char*>(&length), sizeof length).append(bytes.substr(8)));
    }
}

std::string safetensors_seed() {
    const std::string table = R"({"__metadata__":{"format":"pt"},)"
                              R"("conv.weight":{"dtype":"F32","shape":[2,1,1,1],"data_offsets":[0,8]},)"
                              R"("bn.weight":{"dtype":"F16","shape":[2],"data_offsets":[8,12]},)"
                              R"("empty":{"dtype":"F32","shape":[0,3],"data_offsets":[12,12]},)"
                              R"("scalar":{"dtype":"BF16","shape":[],"data_offsets":[12,14]}})";
    const uint64_t length = table.size();
    return std::string(reinterpret_cast<const char*>(&length), sizeof length) + table + std::string(14, '?');
}

void run_onnx(std::string_view bytes) {
    const onnx::Document document = onnx::parse_document(bytes, "model.onnx");
    const auto check = [&](const std::map<std::string, onnx::Array>& arrays) {
        for (const auto& [name, array] : arrays) {
            promise(array.count() == onnx::count_values(array.shape), "a tensor has the values of its shape");
            promise(array.count() <= bytes.size(), "memory is in proportion to the file");
        }
    };
    check(document.initializers);
    for (const onnx::Node& node : document.nodes) check(node.numbers);
}

std::string onnx_seed() {
    onnx::Graph graph;
    graph.input("images", {onnx::Graph::kBatch, 1, 4, 4}, "pixels");
    graph.describe("names", "{0: 'cat'}");
    const std::vector<float> kernel = {1, -2};
    const std::string sums =
        graph.node("Conv", {"images", graph.floats(kernel, {2, 1, 1, 1})},
                   {{"strides", onnx::Integers{1, 1}}, {"group", 1}, {"auto_pad", "VALID"}});
    const std::string leaky = graph.node("LeakyRelu", {sums}, {{"alpha", 0.1F}});
    graph.output("scores", {graph.reshape(leaky, {onnx::Graph::kBatch, 32})}, {onnx::Graph::kBatch, 32},
                 "scores");
    return graph.finish();
}

}  // namespace

std::vector<Target> import_targets() {
    return {{"safetensors", run_safetensors, {safetensors_seed()}}, {"onnx", run_onnx, {onnx_seed()}}};
}

}  // namespace stoker::fuzz
