#pragma once

#include <compare>
#include <optional>
#include <string>
#include <vector>

#include "stoker/import/network_builder.h"

namespace stoker::onnx {

/// Some adjacent channels of a planned layer, or of kNetworkInput.
struct Piece {
    int layer = 0, first = 0, count = 0;

    auto operator<=>(const Piece&) const = default;  // NOLINT(modernize-use-nullptr)
};

/// A feature map, as the pieces that it is joined from. Splitting and joining cost no layer until the cfg is
/// written, so two halves that are joined again are the whole that they came from.
using View = std::vector<Piece>;

/// Adds a piece at the end.
void extend(View& view, const Piece& piece);

struct PlannedLayer {
    std::string section;
    std::vector<View> inputs;
    Shape shape;
    CfgKeys keys;  ///< All but those that the other fields give.
    /// For the sections that have one.
    std::optional<Activation> activation;
    std::optional<ImportedConvolution> convolution;  ///< Its own activation is not used.
    bool wants_batch_norm = false;
    /// A convolution that only scales and shifts each channel.
    bool is_affine = false;
    std::string name;  ///< The source's, for a comment.
};

/// A network on its way from a graph to a cfg.
struct Plan {
    Shape input;
    std::vector<PlannedLayer> layers;
    std::vector<int> heads;

    Shape shape_of(int layer) const { return layer == kNetworkInput ? input : layers[layer].shape; }
    Shape shape_of(const View& view) const;
    View whole(int layer) const { return {Piece{layer, 0, shape_of(layer).channels}}; }
    /// Throws if the maps differ in size.
    View join(const std::vector<View>& views) const;

    /// Each returns the new layer's output, and throws if a limit is passed.
    View add(PlannedLayer layer);
    View add_activation(const View& x, Activation activation);
    View add_affine(const View& x, std::vector<float> scale, std::vector<float> shift, bool wants_batch_norm);

    /// Makes one layer of neighbouring 1x1 convolutions in `view` that read the same input.
    View join_siblings(const View& view);
    /// Moves each activation and affine layer into the layer before, if nothing else reads that.
    void merge_layers();
};

}  // namespace stoker::onnx
