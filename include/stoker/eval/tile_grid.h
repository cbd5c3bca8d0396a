#pragma once

#include <array>
#include <vector>

#include "stoker/image/image.h"

namespace stoker {

/// The tiles along one side of a picture, in its pixels. They are spread evenly from edge to edge.
struct TileAxis {
    int picture = 0;
    int tile = 0;     ///< No longer than the picture.
    int overlap = 0;  ///< Neighbours share at least this much.
    std::vector<int> starts;

    /// `input` is the network's side, and `zoom` its pixels for each of the picture's.
    TileAxis(int picture_side, int input, float zoom);

    int count() const { return static_cast<int>(starts.size()); }
};

/// Overlapping tiles that cover a picture, numbered row by row.
struct TileGrid {
    std::array<TileAxis, 2> axes;  ///< Across, then down.

    TileGrid(Size picture, Size input, float zoom = 1)
        : axes{TileAxis(picture.width, input.width, zoom), TileAxis(picture.height, input.height, zoom)} {}

    int count() const { return axes[0].count() * axes[1].count(); }
    /// A tile's column and row.
    std::array<int, 2> place(int index) const { return {index % axes[0].count(), index / axes[0].count()}; }
    Rect tile(int index) const {
        const auto [column, row] = place(index);
        return {axes[0].starts[column], axes[1].starts[row], axes[0].tile, axes[1].tile};
    }
};

}  // namespace stoker
