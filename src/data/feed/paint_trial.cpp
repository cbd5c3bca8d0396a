#include "stoker/data/paint_trial.h"

#include <algorithm>
#include <array>

#include "data/augment/painter.h"
#include "data/augment/planner.h"
#include "data/feed/device_plan.h"
#include "stoker/base/stopwatch.h"

namespace stoker {

Image make_trial_image(const LoaderOptions& options) {
    Image image({options.width * 3 / 2, options.height * 3 / 2 + 1}, options.channels);
    Random random(0);
    for (int y = 0; y < image.height(); ++y) {
        uint8_t* level = image.mutable_view().row(y);
        for (int x = 0; x < image.width(); ++x) {
            const std::array slopes{5 * x, 7 * y, 3 * (x + y)};
            for (int c = 0; c < image.channels(); ++c)
                *level++ = static_cast<uint8_t>(slopes[c] + random.bits() % 32);
        }
    }
    return image;
}

PaintTrial make_paint_trial(const Dataset& dataset, LoaderOptions options, ImageView image,
                            const uint8_t* on_device) {
    constexpr int kMostSamples = 64;
    options.augment.blur = 0;
    options.augment.mosaic_off = 0;
    const Size size{options.width, options.height};
    const Size largest{std::max(size.width, options.sizes().largest().width),
                       std::max(size.height, options.sizes().largest().height)};
    const SampleOrder order(dataset, options);
    Planner planner(dataset, order, options, [&](size_t, size_t, Detail) {
        return SourceSizes{image.size(), image.size()};
    });
    Painter painter(options.augment, largest, image.channels);
    std::array<SourceImage, kMostTiles> sources;
    sources.fill({image, image.size(), mean_colour(image)});
    const ImageView copy = ImageView::dense(on_device, image.size(), image.channels);

    const size_t count = std::min(options.batch_images, kMostSamples);
    const size_t sample_bytes = static_cast<size_t>(size.width) * size.height * image.channels;
    PaintTrial trial{.noise = make_noise(options.augment, largest, image.channels),
                     .expected = std::vector<uint8_t>(count * sample_bytes)};
    for (size_t place = 0; place < count; ++place) {
        const SamplePlan& plan = planner.plan(place, size);
        const Stopwatch watch;
        painter.paint(plan, sources,
                      MutableImageView::dense(&trial.expected[place * sample_bytes], size, image.channels));
        trial.host_seconds += watch.seconds();

        std::array<ImageView, kMostTiles> parts;
        for (size_t i = 0; i < plan.tiles.size(); ++i)
            parts[i] = copy.crop(part_shown(plan.tiles[i], image.size(), size));
        trial.samples.push_back(
            device_sample(plan, sources, parts, static_cast<int>(trial.noise_starts.size())));
        trial.noise_starts.insert(trial.noise_starts.end(), plan.noise.begin(), plan.noise.end());
    }
    return trial;
}

}  // namespace stoker
