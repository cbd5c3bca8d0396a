#include "stoker/data/epoch.h"

#include <algorithm>

#include "stoker/image/probe.h"

namespace stoker {

double samples_per_image(const Dataset& dataset, const AugmentSettings& augment, Size input) {
    if (!augment.tile) return 1;
    const size_t probes = std::min<size_t>(dataset.size(), 32);
    const auto inputs_along = [&](int photo, int side) {
        return std::max(1.0, double{augment.tile_scale} * photo / side);
    };
    double samples = 0;
    int photos = 0;
    for (size_t i = 0; i < probes; ++i) {
        const Size size = probe_image(dataset.image_path(i * dataset.size() / probes)).size;
        if (size.width == 0) continue;
        samples += inputs_along(size.width, input.width) * inputs_along(size.height, input.height);
        ++photos;
    }
    return photos > 0 ? samples / photos : 1;
}

}  // namespace stoker
