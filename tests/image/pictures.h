#pragma once

#include <algorithm>
#include <cmath>

#include "stoker/base/random.h"
#include "stoker/image/image.h"
#include "support/support.h"

namespace stoker::test {

inline Image random_image(Size size, int channels, uint64_t seed) {
    Image image(size, channels);
    Random random(seed);
    std::generate_n(image.mutable_view().pixels, image.bytes(),
                    [&] { return static_cast<uint8_t>(random.bits()); });
    return image;
}

struct Difference {
    int most = 0;
    double mean = 0;
};

inline Difference difference(ImageView a, ImageView b) {
    REQUIRE((a.size() == b.size() && a.channels == b.channels));
    Difference result;
    for (int y = 0; y < a.height; ++y) {
        for (size_t i = 0; i < a.row_bytes(); ++i) {
            const int gap = std::abs(a.row(y)[i] - b.row(y)[i]);
            result.most = std::max(result.most, gap);
            result.mean += gap;
        }
    }
    result.mean /= static_cast<double>(a.row_bytes()) * a.height;
    return result;
}

}  // namespace stoker::test
