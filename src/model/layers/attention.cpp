#include <cmath>

#include "model/layer_tools.h"

namespace stoker {
namespace {

/// Each pixel takes a weighted mean of the values of all pixels. The names are the cfg's keys.
struct AttentionLayer : LayerKind {
    int heads = 1, key_dim = 32;

    Shape shape(const LayerContext& at) const override {
        const Shape in = at.input_shape();
        if (in.channels % heads != 0)
            fail("heads={} does not divide the {} channels that it gets", heads, in.channels);
        if (in.channels / heads <= 2 * key_dim) {
            fail(
                "each head gets {} channels, and key_dim={} takes {} for queries and keys, which leaves none "
                "for values",
                in.channels / heads, key_dim, 2 * key_dim);
        }
        return {in.channels - 2 * key_dim * heads, in.height, in.width};
    }

    /// A number for each head and pixel.
    Value new_rows(Emitter& e) const {
        const Shape out = e.layer().shape;
        return e.program.new_tensor(DataType::f32, e.options.images, {heads, out.height, out.width});
    }

    Value forward(Emitter& e) const override {
        const Value y = e.new_output();
        if (e.options.training) e.saved().extra = new_rows(e);
        e.add(op::Attend{e.input(), y, e.saved().extra, heads, key_dim});
        return y;
    }

    void backward(Emitter& e) const override {
        e.add(op::Attend{e.input(), e.program.outputs[e.index], e.saved().extra, heads, key_dim,
                         e.output_delta(), e.input_delta(), new_rows(e)});
    }

    std::string to_onnx(OnnxWriter& w) const override {
        constexpr int64_t kBatch = onnx::Graph::kBatch;
        constexpr int kOfHead = 2, kPixels = 3;  // the axes
        onnx::Graph& graph = w.graph;
        const Shape out = w.layer().shape;
        const int channels = w.input_shape().channels / heads;
        const std::string all =
            graph.reshape(w.input(), {kBatch, heads, channels, int64_t{out.height} * out.width});
        const auto turned = [&](const std::string& x) {
            return graph.node("Transpose", {x}, {{"perm", onnx::Integers{0, 1, 3, 2}}});
        };
        const std::string queries = turned(
            graph.times(graph.slice(all, kOfHead, 0, key_dim), 1 / std::sqrt(static_cast<float>(key_dim))));
        const std::string products =
            graph.node("MatMul", {queries, graph.slice(all, kOfHead, key_dim, 2 * key_dim)});
        const std::string weights = turned(graph.node("Softmax", {products}, {{"axis", kPixels}}));
        const std::string means =
            graph.node("MatMul", {graph.slice(all, kOfHead, 2 * key_dim, channels), weights});
        return graph.reshape(means, {kBatch, out.channels, out.height, out.width});
    }

    double flops(const LayerContext& at) const override {
        const Shape out = at.layer().shape;
        const double pixels = static_cast<double>(out.height) * out.width;
        return 2 * pixels * pixels * (out.channels + static_cast<double>(heads) * key_dim);
    }
};

}  // namespace

KindPointer read_attention(SectionReader& section, Model& /*model*/, Layer& /*layer*/) {
    AttentionLayer attention;
    attention.heads = section.integer("heads", attention.heads, {1, 1024});
    attention.key_dim = section.integer("key_dim", attention.key_dim, kChannelCounts);
    return share(attention);
}

}  // namespace stoker
