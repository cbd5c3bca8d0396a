#pragma once

#include <utility>
#include <vector>

#include "stoker/eval/pass.h"
#include "stoker/eval/tile_grid.h"

namespace stoker {

/// What a network claims in each view of one picture: in its tiles, and in the whole of it.
/// docs/detecting.md describes how these become one list.
class TileClaims {
public:
    explicit TileClaims(TileGrid grid) : grid_(std::move(grid)) {}

    /// The lowest score that merge() has a use for. A faint piece of an object still tells how far it goes.
    static float least_score_for(const DetectionRule& rule);

    /// The next tile's claims before NMS, or after the last tile those of the whole picture. The boxes are
    /// fractions of the picture.
    void add(Detections claims);

    /// One box for each object, with each class in the order of ranks_before().
    Detections merge(const Model& model, const DetectionRule& rule) const;

private:
    TileGrid grid_;
    std::vector<Detections> views_;
};

}  // namespace stoker
