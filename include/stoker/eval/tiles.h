#pragma once

#include <functional>
#include <span>
#include <vector>

#include "stoker/eval/tile_claims.h"

// Running a network over a picture in tiles.

namespace stoker {

/// The picture, whose own size is `original`, as tiles are cut from it. That is `pixels` itself unless it has
/// to shrink for `tile_scale`, and otherwise lies in `space`.
Pixels shrink_for_tiles(Pixels pixels, Size original, float tile_scale, Image& space);

struct TileSearch {
    float score_above = 0;
    /// Called for each tile, with the heads' outputs, the tile's place in their batch, and the part of the
    /// picture that the network's input spans.
    std::function<void(std::span<const HeadOutput>, int, const Box&)> on_tile{};
    /// It may throw to abandon the search.
    std::function<void()> after_batch{};
};

struct SearchedTiles {
    TileClaims claims;
    double forward_seconds = 0;
};

/// Shows the network each tile of shrink_for_tiles()'s picture, and then the whole of it unless one tile held
/// it. Only one batch of tiles is in memory at a time, in `values`, which the caller can use again.
SearchedTiles search_tiles(Predictor& predictor, const InputFormat& format, Pixels pixels,
                           const TileSearch& search, std::vector<float>& values);

}  // namespace stoker
