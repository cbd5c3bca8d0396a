#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "stoker/data/dataset.h"

namespace stoker {

/// A view into a Dataset, so that the images of several can be dealt out anew.
struct LabelledImage {
    std::string_view file;
    std::span<const Truth> truths;
};

inline std::vector<LabelledImage> images_of(const Dataset& set) {
    std::vector<LabelledImage> images;
    images.reserve(set.size());
    for (size_t i = 0; i < set.size(); ++i) images.push_back({set.image_file(i), set.truths(i)});
    return images;
}

}  // namespace stoker
