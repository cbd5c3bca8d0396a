#include "data/sample_maker.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "stoker/base/stopwatch.h"

namespace stoker {
namespace {

/// A turned image shows its height along the sample's width.
Size largest_view(const LoaderOptions& options) {
    const Size largest = options.sizes().largest();
    const int longer = std::max(largest.width, largest.height);
    return options.augment.rotate90 ? Size{longer, longer} : largest;
}

std::array<ImageRequest, 4> requests_for(const ImageCache& cache, const LoaderOptions& options) {
    const Size view = largest_view(options);
    const double full = double{largest_zoom(options.augment)} / largest_zoom({});
    const auto reduced = [&](double factor) {
        const auto side = [&](int length) { return static_cast<int>(std::ceil(length * factor)); };
        return cache.training_request({side(view.width), side(view.height)}, options.channels);
    };
    return {reduced(full), reduced(full / 2), reduced(full / 4),
            ImageRequest{.channels = options.channels, .scale = std::min(options.augment.tile_scale, 1.F)}};
}

}  // namespace

SampleMaker::SampleMaker(const Dataset& dataset, const SampleOrder& order, ImageCache& cache,
                         const LoaderOptions& options)
    : dataset_(dataset),
      cache_(cache),
      requests_(requests_for(cache, options)),
      planner_(dataset, order, options,
               [this](size_t image, size_t tile, Detail detail) { return fetch(image, tile, detail); }),
      painter_(options.augment, options.sizes().largest(), options.channels) {}

int SampleMaker::make(uint64_t place, MutableImageView pixels, std::span<Truth> truths) {
    const Stopwatch watch;
    seconds_ = {};
    const SamplePlan& plan = planner_.plan(place, pixels.size());
    painter_.paint(plan, sources_, pixels);
    photos_ = {};
    std::fill(std::ranges::copy(plan.truths, truths.begin()).out, truths.end(), Truth{});
    seconds_.augment = watch.seconds() - seconds_.total();
    return static_cast<int>(plan.truths.size());
}

/// Only decoding shows whether an image can be loaded, so its pixels are kept for the painter.
std::optional<SourceSizes> SampleMaker::fetch(size_t image, size_t tile, Detail detail) {
    FetchSpace& space = spaces_[tile];
    const ImageRequest& request = requests_[static_cast<size_t>(detail)];
    std::optional<SourceImage> source;
    if (detail == Detail::tiles) {
        photos_[tile] = cache_.share(dataset_.image_file(image), request, space);
        if (photos_[tile]) source = *photos_[tile];
    } else {
        std::swap(space.decoder, decoder_);
        source = cache_.fetch(dataset_.image_file(image), request, space);
        std::swap(space.decoder, decoder_);
    }
    seconds_ += std::exchange(space.seconds, {});
    if (!source) return std::nullopt;
    sources_[tile] = *source;
    return SourceSizes{source->original, source->pixels.size()};
}

}  // namespace stoker
