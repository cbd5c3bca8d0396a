#include "stoker/onnx/picture.h"

#include <array>

namespace stoker::onnx {

PictureFit::PictureFit(Graph& graph, const std::string& pixels, int channels, int height, int width,
                       bool letter_box)
    : graph_(graph) {
    const std::string shape = graph.node("Shape", {pixels});
    size_ = graph.slice(shape, 0, 1, 3);
    whole_ = graph.integers({height, width});
    if (letter_box) {
        // Each side as it would be if the other filled the input. Only one of them fits.
        const std::string swapped = graph.node("Gather", {size_, graph.integers({1, 0})});
        const std::string sides =
            graph.node("Div", {graph.node("Mul", {size_, graph.integers({width, height})}), swapped});
        fitted_ = graph.node("Max", {graph.node("Min", {sides, whole_}), graph.integer(1)});
    }
    const std::string planes =
        graph.node("Transpose", {graph.cast(pixels, Type::f32)}, {{"perm", Integers{0, 3, 1, 2}}});
    const std::string sizes = graph.concatenate(
        {graph.slice(shape, 0, 0, 1), graph.integers({channels}), letter_box ? fitted_ : whole_}, 0);
    images_ =
        graph.times(graph.node("Resize", {planes, "", "", sizes},
                               {{"mode", "linear"}, {"coordinate_transformation_mode", "align_corners"}}),
                    1.F / 255);
    if (letter_box) {
        const std::string room = graph.node("Sub", {whole_, fitted_}), none = graph.integers({0, 0});
        const std::string before = graph.node("Div", {room, graph.integer(2)});
        const std::string pads =
            graph.concatenate({none, before, none, graph.node("Sub", {room, before})}, 0);
        images_ = graph.node("Pad", {images_, pads, graph.scalar(0.5F)});
    }
    // From here on a runtime knows the sizes, and can plan for them.
    images_ = graph.reshape(images_, {Graph::kBatch, channels, height, width});
}

std::string PictureFit::to_picture(const std::string& boxes) {
    if (fitted_.empty()) return boxes;
    const std::string middle = graph_.floats(std::array{0.5F, 0.5F, 0.F, 0.F}, {4});
    const std::string zoom = graph_.node("Div", {for_boxes(whole_), for_boxes(fitted_)});
    return graph_.node("Add", {graph_.node("Mul", {graph_.node("Sub", {boxes, middle}), zoom}), middle});
}

std::string PictureFit::for_boxes(const std::string& sides) {
    return graph_.cast(graph_.node("Gather", {sides, graph_.integers({1, 0, 1, 0})}), Type::f32);
}

}  // namespace stoker::onnx
