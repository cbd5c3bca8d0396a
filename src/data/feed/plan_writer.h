#pragma once

#include <array>

#include "data/source_fetcher.h"
#include "stoker/data/device_feed.h"

namespace stoker {

/// A sample's place in a batch that a device will paint.
struct FeedPlace {
    DeviceFeed* feed = nullptr;
    PlannedBatch* batch = nullptr;
    int shard = 0, index = 0;
};

/// Brings one sample's images within a device's reach, and writes its plan there. One for each thread.
class PlanWriter {
public:
    PlanWriter(const Dataset& dataset, const ImageCache& cache, SourceFetcher& fetcher,
               const LoaderOptions& options);

    /// Nothing if the image cannot be loaded.
    std::optional<SourceImage> locate(const FeedPlace& place, size_t image, size_t tile, Detail detail);
    /// Returns false, and leaves a sample without tiles, if the host has to paint it.
    bool write(const FeedPlace& place, const SamplePlan& plan);
    /// For that, gives the fetcher the images that it lacks. Returns false if one is no longer as it was
    /// planned.
    bool fetch_the_rest(const SamplePlan& plan);

    /// The time spent on reading files for the device, since the last call.
    double take_read_seconds();

private:
    struct Whereabouts {
        Detail detail = Detail::full;
        bool on_host = false, on_device = false;
    };

    std::optional<SourceImage> leave_to_decoder(const FeedPlace& place, ImageKey key,
                                                const ImageRequest& request);
    std::optional<std::string> read_unchanged(std::string_view name, const SoundJpeg& jpeg);
    bool stage(PlannedBatch& batch, const SamplePlan& plan, std::span<ImageView> parts) const;

    const Dataset& dataset_;
    const ImageCache& cache_;
    SourceFetcher& fetcher_;
    bool spares_ram_;                              ///< No one will want a resident image from the RAM cache.
    std::array<SourceImage, kMostTiles> sources_;  ///< On the device, if it has them.
    std::array<Whereabouts, kMostTiles> whereabouts_;
    double read_seconds_ = 0;
};

}  // namespace stoker
