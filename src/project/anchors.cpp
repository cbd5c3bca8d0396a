#include "stoker/project/anchors.h"

#include <algorithm>

#include "stoker/base/progress_bar.h"
#include "stoker/image/probe.h"

namespace stoker {
namespace {

/// `extent_of` gives the pixels that a whole picture takes.
template <typename Extent>
std::vector<Anchor> sizes_within(std::span<const LabelledImage> images, Extent extent_of) {
    std::vector<Anchor> sizes;
    ProgressBar progress("Measuring boxes", images.size());
    for (size_t i = 0; i < images.size(); ++i) {
        const Anchor extent = extent_of(to_path(images[i].file));
        for (const Truth& truth : images[i].truths) {
            if (truth.box.w > 0 && truth.box.h > 0 && extent.w > 0)
                sizes.push_back({truth.box.w * extent.w, truth.box.h * extent.h});
        }
        progress.show(i + 1);
    }
    return sizes;
}

}  // namespace

std::vector<Anchor> box_sizes(std::span<const LabelledImage> images, Size input, bool letter_box) {
    const auto width = static_cast<float>(input.width), height = static_cast<float>(input.height);
    return sizes_within(images, [&](const Path& file) {
        const Size picture = letter_box ? probe_image(file).size : Size{};
        if (picture.width == 0) return Anchor{width, height};
        const float scale = std::min(width / picture.width, height / picture.height);
        return Anchor{scale * picture.width, scale * picture.height};
    });
}

std::vector<Anchor> box_sizes_in_tiles(std::span<const LabelledImage> images, double scale) {
    return sizes_within(images, [&](const Path& file) {
        const Size picture = probe_image(file).size;
        return Anchor{static_cast<float>(scale * picture.width), static_cast<float>(scale * picture.height)};
    });
}

std::vector<size_t> count_boxes(std::span<const LabelledImage> images, int classes) {
    std::vector<size_t> counts(classes);
    for (const LabelledImage& image : images) {
        for (const Truth& truth : image.truths) ++counts.at(truth.class_id);
    }
    return counts;
}

}  // namespace stoker
