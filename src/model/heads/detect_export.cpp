#include <numeric>

#include "model/onnx_writer.h"
#include "stoker/model/detect_layer.h"

namespace stoker {
namespace {

using onnx::Graph;
using onnx::Integers;

/// Adds what cell_box() and cell_score() compute. `raw` is NCHW.
class CellDecoder {
public:
    CellDecoder(Graph& graph, const DetectHead& head, const Shape& shape, const std::string& raw)
        : graph_(graph),
          head_(head),
          shape_(shape),
          cell_count_(shape.height * shape.width),
          cells_(graph.reshape(graph.node("Transpose", {raw}, {{"perm", Integers{0, 2, 3, 1}}}),
                               {Graph::kBatch, cell_count_, head.channels()})) {}

    std::string boxes() {
        const bool from_corner = head_.box_coding == BoxCoding::centre;
        const std::string four = sides();
        const std::string first = graph_.slice(four, kEntries, 0, 2),
                          second = graph_.slice(four, kEntries, 2, 4);
        const std::string offsets =
            from_corner ? first : graph_.times(graph_.node("Sub", {second, first}), 0.5F);
        std::string sizes = from_corner ? graph_.node("Exp", {second}) : graph_.node("Add", {first, second});
        if (!from_corner && head_.reg_max == 1) sizes = graph_.node("Relu", {sizes});

        const float margin = from_corner ? 0 : 0.5F;
        std::vector<float> origins;
        for (int row = 0; row < shape_.height; ++row) {
            for (int column = 0; column < shape_.width; ++column)
                origins.insert(origins.end(), {column + margin, row + margin});
        }
        const std::string centres =
            graph_.node("Add", {offsets, graph_.floats(origins, {1, cell_count_, 2})});
        const float across = 1.F / shape_.width, down = 1.F / shape_.height,
                    steps[] = {across, down, across, down};
        return graph_.node("Mul",
                           {graph_.concatenate({centres, sizes}, kEntries), graph_.floats(steps, {1, 1, 4})});
    }

    std::string scores() {
        std::string classes = squashed(head_.first_class(), head_.channels());
        if (!head_.objectness) return classes;
        return graph_.node("Mul", {classes, squashed(head_.box_channels(), head_.first_class())});
    }

private:
    static constexpr int kEntries = 2;  ///< The axis of cells_ that holds a cell's values.

    std::string squashed(int begin, int end) {
        return graph_.node("Sigmoid", {graph_.slice(cells_, kEntries, begin, end)});
    }

    /// Four values for each cell.
    std::string sides() {
        std::string raw = graph_.slice(cells_, kEntries, 0, head_.box_channels());
        if (head_.reg_max == 1) return raw;
        std::vector<float> bins(head_.reg_max);
        std::iota(bins.begin(), bins.end(), 0.F);
        const std::string shares = graph_.node(
            "Softmax", {graph_.reshape(raw, {Graph::kBatch, int64_t{4} * cell_count_, head_.reg_max})},
            {{"axis", kEntries}});
        return graph_.reshape(graph_.node("MatMul", {shares, graph_.floats(bins, {head_.reg_max, 1})}),
                              {Graph::kBatch, cell_count_, 4});
    }

    Graph& graph_;
    const DetectHead& head_;
    Shape shape_;
    int cell_count_;
    std::string cells_;
};

}  // namespace

std::string DetectLayer::to_onnx(OnnxWriter& w) const {
    const Shape shape = w.layer().shape;
    CellDecoder decoder(w.graph, head, shape, w.input());
    const std::string boxes = decoder.boxes();
    w.add_detections(boxes, decoder.scores(), int64_t{shape.height} * shape.width);
    return {};
}

}  // namespace stoker
