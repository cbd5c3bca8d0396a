#pragma once

#include <optional>
#include <vector>

#include "import/onnx/plan.h"
#include "stoker/onnx/reader.h"

// Exporters spell the same thing in many ways, so groups of nodes are not matched by their form. They are run
// on trial values, and are taken for a layer only if that layer gives the same results.

namespace stoker::onnx {

/// What a layer is supposed to put out: random, and from -4 to 4.
float trial_value(int layer, int channel, size_t pixel);
/// In NCHW, and the same for each image.
Array trial_array(const Plan& plan, const View& view, int64_t images);

/// What some nodes have made of the trial values of some layers.
struct Trial {
    const Array& result;
    const std::vector<int>& sources;  ///< In the order in which they were joined.
};

/// A map whose channels are those of `source`, or pixels from its blocks, as in the Focus stem.
struct Rearrangement {
    struct Tap {
        int channel = 0, row = 0, column = 0;  ///< The last two are within the block.
    };

    View source;
    int block = 1;
    std::vector<Tap> taps;  ///< One for each channel.
};

std::optional<Rearrangement> find_rearrangement(const Plan& plan, const Trial& trial);
/// These channels of a view.
View select_channels(const View& view, const std::vector<int>& channels);
/// The convolution on the source that equals `c` on the rearranged map. `c` has neither groups nor dilation.
ImportedConvolution undo_rearrangement(const ImportedConvolution& c, const Rearrangement& order,
                                       int channels);

/// Adds an [attention], if that is what the nodes compute.
std::optional<View> add_attention(Plan& plan, const Trial& trial);

/// Where a function of one value is tried.
Array curve_points();
/// Adds the activation, or the scale and shift, that has these results there, if we have one.
std::optional<View> add_curve(Plan& plan, const View& x, const Array& results);

}  // namespace stoker::onnx
