#pragma once

#include <array>
#include <memory>

#include "data/augment/planner.h"

namespace stoker {

/// Holds the images of one sample on the host. One for each thread.
class SourceFetcher {
public:
    SourceFetcher(const Dataset& dataset, ImageCache& cache, const LoaderOptions& options);

    /// Nothing if the image cannot be loaded. See FetchSpace::kept_elsewhere.
    std::optional<SourceImage> fetch(size_t image, size_t tile, Detail detail, bool kept_elsewhere = false);
    /// For each tile, its latest image.
    std::span<const SourceImage> sources() const { return sources_; }
    /// What the tile's latest fetch has read. Empty if it needed no file.
    std::string_view bytes_read(size_t tile) const { return spaces_[tile].file_bytes; }
    const ImageRequest& request(Detail detail) const { return requests_[static_cast<size_t>(detail)]; }

    /// Lets go of the sample's images, and returns the time that they took.
    StageSeconds finish();

private:
    const Dataset& dataset_;
    ImageCache& cache_;
    std::array<ImageRequest, 4> requests_;  ///< For each Detail.
    std::array<SourceImage, kMostTiles> sources_;
    std::array<FetchSpace, kMostTiles> spaces_;  ///< They hold the sources that the cache does not.
    std::array<std::shared_ptr<const SourceImage>, kMostTiles> photos_;
    Decoder decoder_;  ///< Lent to each space, as it may hold a whole photo.
    StageSeconds seconds_;
};

}  // namespace stoker
