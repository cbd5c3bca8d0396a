#pragma once

#include <string>

#include "stoker/onnx/graph.h"

namespace stoker::onnx {

/// The nodes that fit 8-bit pictures of any size to a network's input, as write_network_input() does.
class PictureFit {
public:
    /// `pixels` is [batch][rows][columns][channels], and the sides are the network's.
    PictureFit(Graph& graph, const std::string& pixels, int channels, int height, int width, bool letter_box);

    /// NCHW, from 0 to 1.
    const std::string& images() const { return images_; }
    /// Takes centres and sizes from fractions of the input to fractions of the picture.
    std::string to_picture(const std::string& boxes);
    /// The picture's width, height, width and height.
    std::string extent() { return for_boxes(size_); }

private:
    std::string for_boxes(const std::string& sides);

    Graph& graph_;
    std::string size_, whole_;  ///< The height and width of the picture, and of the input.
    std::string fitted_;        ///< The picture's in a letterbox; empty without one.
    std::string images_;
};

}  // namespace stoker::onnx
