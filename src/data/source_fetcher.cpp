#include "data/source_fetcher.h"

#include <algorithm>
#include <cmath>
#include <utility>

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

SourceFetcher::SourceFetcher(const Dataset& dataset, ImageCache& cache, const LoaderOptions& options)
    : dataset_(dataset), cache_(cache), requests_(requests_for(cache, options)) {}

std::optional<SourceImage> SourceFetcher::fetch(size_t image, size_t tile, Detail detail,
                                                bool kept_elsewhere) {
    FetchSpace& space = spaces_[tile];
    space.kept_elsewhere = kept_elsewhere;
    space.file_bytes.clear();
    std::optional<SourceImage> source;
    if (detail == Detail::tiles) {
        photos_[tile] = cache_.share(dataset_.image_file(image), request(detail), space);
        if (photos_[tile]) source = *photos_[tile];
    } else {
        std::swap(space.decoder, decoder_);
        source = cache_.fetch(dataset_.image_file(image), request(detail), space);
        std::swap(space.decoder, decoder_);
    }
    seconds_ += std::exchange(space.seconds, {});
    if (source) sources_[tile] = *source;
    return source;
}

StageSeconds SourceFetcher::finish() {
    photos_ = {};
    return std::exchange(seconds_, {});
}

}  // namespace stoker
