#pragma once

#include <optional>
#include <span>
#include <vector>

#include "stoker/model/model.h"

// A detector for other classes differs only in the few layers that make its heads' input.

namespace stoker {

/// A layer with parameters whose output channels each end in one channel of a head: a last convolution, or an
/// [implicit] or [batchnorm] that goes with it.
struct HeadLayer {
    int layer = 0;
    size_t head = 0;                   ///< The first that it feeds.
    std::vector<ChannelMeaning> rows;  ///< Of its channels.
    /// It has the same rows for each of the head's anchors in turn. The counts below are then those of one.
    bool per_anchor = false;
    int fixed_rows = 0, rows_per_class = 0;

    int64_t filters(int classes, int anchors) const {
        return (fixed_rows + int64_t{rows_per_class} * classes) * (per_anchor ? anchors : 1);
    }
};

/// In the order of the layers, with those that share another's parameters. Empty if the number of classes
/// cannot be changed through them alone, as when a convolution reads one of them.
std::vector<HeadLayer> find_head_layers(const Model& model);

struct HeadSizes {
    int classes = 0;
    std::vector<int> anchors;  ///< For each head; 1 for one without.

    bool operator==(const HeadSizes&) const = default;
};

HeadSizes head_sizes(const Model& model);

/// The heads of a .weights file that holds this network with another number of classes, or with its anchors
/// dealt out differently, as `init` does. The file's length must fit, and its variances lie where they would.
/// Nothing for the model's own weights, a backbone, another network or a pipe.
std::optional<HeadSizes> find_other_heads(const Path& weights, const Model& model);

/// Whether it is a plain file with all of the model's layers, and no more.
bool holds_whole_model(const Path& weights, const Model& model);

/// Reads a file with these heads. `saved_classes` gives for each of the model's classes its number in the
/// file, or -1. Rows of classes with -1 keep what `parameters` holds, and so do those of the objectness if
/// all have -1.
void read_refitted_weights(const Path& weights, const Model& model, const HeadSizes& saved,
                           std::span<const int> saved_classes, Parameters& parameters);

}  // namespace stoker
