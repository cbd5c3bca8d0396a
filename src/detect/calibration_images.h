#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "stoker/data/dataset.h"
#include "stoker/model/model.h"

namespace stoker {

/// A sample of a set as the network sees it, which is gone through many times. With tiles, every other one is
/// a tile.
class CalibrationImages {
public:
    /// Warns of each image that cannot be read, and throws if that is all of them.
    CalibrationImages(const Model& model, const Dataset& images, size_t most);

    size_t size() const { return images_.size(); }
    /// Valid until the next call.
    std::span<const float> input(size_t index);

private:
    std::vector<std::vector<uint8_t>> images_;
    std::vector<float> values_;
};

}  // namespace stoker
