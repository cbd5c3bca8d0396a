#pragma once

#include <vector>

#include "stoker/model/model.h"

namespace stoker {

/// Which channels a network lets us scale without changing its result. Those that a route, a pool,
/// upsampling or a shortcut joins have one tie, and must be scaled alike.
struct ChannelTies {
    static constexpr int kFixed = -1;

    /// For each layer and each channel of its output: a number below `count`, or kFixed.
    std::vector<std::vector<int>> layers;
    int count = 0;
};

ChannelTies tie_channels(const Model& model);

}  // namespace stoker
