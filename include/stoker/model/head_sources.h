#pragma once

#include <vector>

#include "stoker/model/model.h"

namespace stoker {

/// Where one channel of a head's input is made.
struct HeadSource {
    /// The convolution, found through routes, and through layers that keep each channel in its place; -1 if
    /// another kind of layer makes the channel. It may share its parameters with another layer.
    int layer = -1;
    int filter = 0;
};

/// One for each channel of head number `head`, in order. The head must get the channels that it needs.
std::vector<HeadSource> head_sources(const Model& model, size_t head);

}  // namespace stoker
