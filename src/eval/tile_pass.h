#pragma once

#include <functional>
#include <span>

#include "stoker/eval/pass.h"

namespace stoker {

/// Takes an image's index in the set, and then what TileSearch::on_tile takes.
using TileWatcher = std::function<void(size_t, std::span<const HeadOutput>, int, const Box&)>;

/// run_pass() for a format with tiles. It takes one image at a time, and makes all calls on this thread. The
/// outputs have tiles in place of heads.
void run_tile_pass(Predictor& predictor, const InputFormat& format, const Dataset& images, ImageCache& cache,
                   const PassOptions& options, const std::function<FollowUp(const ImageOutput&)>& inspect,
                   const TileWatcher& watch = {});

}  // namespace stoker
