#pragma once

#include <cstdint>

#include "stoker/config/augment_settings.h"
#include "stoker/image/image.h"

namespace stoker {

/// The network's input size through a run. Without `random` it is always the cfg's.
struct SizeSchedule {
    Size base;  ///< The cfg's width and height.
    AugmentSettings augment;
    uint64_t seed = 0;
    int64_t max_batches = 0;

    /// The size for the step that follows `iteration` finished ones.
    Size at(int64_t iteration) const;
    /// No size is larger on either side.
    Size largest() const;
    /// The size whose area is nearest to the average over a long run.
    Size typical() const;
};

}  // namespace stoker
