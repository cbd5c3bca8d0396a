#include "eval/tile_pass.h"

#include <algorithm>
#include <array>
#include <future>
#include <optional>
#include <stdexcept>
#include <vector>

#include "stoker/eval/tiles.h"

namespace stoker {
namespace {

/// One is searched while the next two are decoded. A photo has many tiles, so that keeps a GPU busy too.
constexpr size_t kPhotosInMemory = 3;

struct PhotoSlot {
    FetchSpace space;
    Image shrunk;
    std::future<std::optional<SourceImage>>
        photo;  ///< Last, so that its thread ends before the rest is freed.
};

}  // namespace

void run_tile_pass(Predictor& predictor, const InputFormat& format, const Dataset& images, ImageCache& cache,
                   const PassOptions& options, const std::function<FollowUp(const ImageOutput&)>& inspect,
                   const TileWatcher& watch) {
    const Share share = options.share;
    if (share.index < 0 || share.index >= share.count)
        throw std::logic_error("a share that is not among the shares");
    const size_t begin = images.size() * share.index / share.count;
    const size_t end = images.size() * (share.index + 1) / share.count;
    const ImageRequest request{
        .channels = format.channels, .exact = true, .scale = std::min(1.F, format.tile_scale)};

    std::array<PhotoSlot, kPhotosInMemory> slots;
    const auto fetch = [&](size_t index) {
        if (index >= end) return;
        PhotoSlot& slot = slots[index % slots.size()];
        slot.photo = std::async(std::launch::async, [&cache, &images, &format, &request, &slot, index] {
            std::optional<SourceImage> photo = cache.fetch(images.image_file(index), request, slot.space);
            if (photo)
                photo->pixels =
                    shrink_for_tiles(photo->pixels, photo->original, format.tile_scale, slot.shrunk).view;
            return photo;
        });
    };
    for (size_t ahead = 0; ahead < slots.size(); ++ahead) fetch(begin + ahead);

    std::vector<float> values;
    for (size_t index = begin; index < end; ++index) {
        TileSearch search{kResultsRule.score_above};
        if (watch) search.on_tile = std::bind_front(std::cref(watch), index);
        // A photo takes seconds, in which a run must be able to stop, and must not look hung.
        if (options.on_progress) search.after_batch = [&] { options.on_progress(index - begin); };

        ImageOutput output{.model = predictor.model(), .index = index};
        std::optional<SearchedTiles> searched;
        if (const std::optional<SourceImage> photo = slots[index % slots.size()].photo.get()) {
            output.tiles =
                &searched.emplace(search_tiles(predictor, format, photo->pixels, search, values)).claims;
            output.placement = Placement{photo->original};
        }
        fetch(index + slots.size());
        inspect(output)();
        if (options.on_progress) options.on_progress(index + 1 - begin);
    }
}

}  // namespace stoker
