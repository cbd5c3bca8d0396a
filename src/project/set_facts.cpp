#include "project/set_facts.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "stoker/image/probe.h"

namespace stoker {

double SetFacts::photo_side() const {
    return std::sqrt(photo_width * photo_height);
}

double SetFacts::small_pixels(Size input) const {
    return small_share * std::sqrt(1.0 * input.width * input.height);
}

double SetFacts::tiles(Size input, double scale) const {
    return std::max(1.0, scale * photo_width / input.width) *
           std::max(1.0, scale * photo_height / input.height);
}

SetFacts measure_set(const Split& split) {
    constexpr size_t kProbes = 64;
    const std::vector<LabelledImage>& images = split.training;
    SetFacts facts{.training_images = images.size(), .measured_images = split.measured().size()};

    // Geometric means, so that upright and level photos come out as square.
    double log_width = 0, log_height = 0;
    int photos = 0;
    const size_t probes = std::min(images.size(), kProbes);
    for (size_t i = 0; i < probes; ++i) {
        const Size size = probe_image(to_path(images[i * images.size() / probes].file)).size;
        if (size.width == 0) continue;
        log_width += std::log(size.width);
        log_height += std::log(size.height);
        ++photos;
    }
    facts.photo_width = std::exp(log_width / std::max(photos, 1));
    facts.photo_height = std::exp(log_height / std::max(photos, 1));

    std::vector<float> areas;
    for (const LabelledImage& image : images) {
        for (const Truth& truth : image.truths) {
            if (truth.box.w > 0 && truth.box.h > 0) areas.push_back(truth.box.w * truth.box.h);
        }
    }
    if (areas.empty()) fail("no training image has a box, so there is nothing to learn");
    const auto quartile = areas.begin() + std::ssize(areas) / 4;
    std::ranges::nth_element(areas, quartile);
    facts.small_share = std::sqrt(*quartile);
    facts.boxes_per_image = static_cast<double>(areas.size()) / static_cast<double>(images.size());
    return facts;
}

}  // namespace stoker
