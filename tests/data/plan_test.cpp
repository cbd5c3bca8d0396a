#include <algorithm>
#include <set>

#include "data/augment/painter.h"
#include "data/augment/planner.h"
#include "data/samples.h"
#include "image/pictures.h"
#include "stoker/base/file_system.h"
#include "stoker/image/draw.h"

using namespace stoker;
using namespace stoker::test;

namespace {

constexpr Size kStored{96, 72}, kSample{48, 40};

std::optional<SourceSizes> any_image(size_t /*image*/, size_t /*tile*/, Detail /*detail*/) {
    return SourceSizes{kStored, kStored};
}

LoaderOptions options_with(bool mixup) {
    LoaderOptions options = plain_options(kSample, 40);
    options.augment = varied_options().augment;
    options.augment.random = 0;
    options.augment.mosaic = !mixup;
    options.augment.mixup = mixup;
    return options;
}

bool lies_in(const Rect& part, const Rect& whole) {
    return part.within(whole).size() == part.size();
}

}  // namespace

TEST_CASE("plans need no pixels: made once the images are gone, they have the loader's boxes") {
    for (const bool mixup : {false, true}) {
        const BlockSet set(5, kStored);
        const LoaderOptions options = options_with(mixup);
        std::vector<std::vector<Truth>> loaded;
        {
            ImageCache cache({.decode_scale = 0});
            Loader loader(set.dataset, cache, options);
            const BatchLease batch = loader.next();
            for (int i = 0; i < batch->images; ++i)
                loaded.emplace_back(batch->truths_of(i).begin(), batch->truths_of(i).end());
        }
        for (size_t i = 0; i < set.dataset.size(); ++i) remove_file(set.dataset.image_path(i));

        const SampleOrder order(set.dataset, options);
        Planner planner(set.dataset, order, options, any_image);
        std::set<size_t> tile_counts;
        // Backwards, as no plan depends on an earlier one.
        for (size_t place = loaded.size(); place-- > 0;) {
            const SamplePlan& plan = planner.plan(place, kSample);
            CHECK(std::ranges::equal(std::as_bytes(std::span(plan.truths)),
                                     std::as_bytes(std::span(loaded[place]))));
            tile_counts.insert(plan.tiles.size());
        }
        CHECK(tile_counts == std::set<size_t>{1, mixup ? 2U : 4U});
    }
}

TEST_CASE("a plan stays within its images and its sample, and passes over an image that cannot be loaded") {
    const BlockSet set(5, kStored);
    const SampleOrder order(set.dataset, options_with(false));
    Planner planner(set.dataset, order, options_with(false), [](size_t image, size_t tile, Detail detail) {
        return image == 2 ? std::nullopt : any_image(image, tile, detail);
    });
    std::set<size_t> images;
    for (uint64_t place = 0; place < 300; ++place) {
        const SamplePlan& plan = planner.plan(place, kSample);
        int covered = 0;
        for (const TilePlan& tile : plan.tiles) {
            images.insert(tile.image);
            covered += tile.area.width * tile.area.height;
            CHECK(lies_in(tile.area, {0, 0, kSample.width, kSample.height}));
            if (tile.target.empty()) continue;
            CHECK(lies_in(tile.target, tile.area));
            CHECK(lies_in(tile.source, {0, 0, kStored.width, kStored.height}));
        }
        CHECK(covered == kSample.width * kSample.height);
    }
    CHECK(images == std::set<size_t>{0, 1, 3, 4});
}

TEST_CASE("a plan gives the same bytes twice, and they are those of a loader that caches nothing") {
    const BlockSet set(5, kStored);
    std::vector<Image> images;
    images.reserve(set.dataset.size());
    for (size_t i = 0; i < set.dataset.size(); ++i)
        images.push_back(load_image(set.dataset.image_path(i)).image);
    for (const bool mixup : {false, true}) {
        const LoaderOptions options = options_with(mixup);
        const SampleOrder order(set.dataset, options);
        Planner planner(set.dataset, order, options, any_image);
        std::vector<SamplePlan> plans(options.batch_images);
        for (size_t place = 0; place < plans.size(); ++place) plans[place] = planner.plan(place, kSample);
        CHECK(std::ranges::any_of(
            plans, [](const SamplePlan& plan) { return !plan.noise.empty() && !plan.sharp.empty(); }));

        ImageCache cache({.budget_bytes = 0, .decode_scale = 0});
        Loader loader(set.dataset, cache, options);
        const BatchLease batch = loader.next();
        Painter painter(options.augment, kSample, 3);
        Image sample(kSample, 3);
        for (const Colour before : {Colour{0, 0, 0}, Colour{255, 255, 255}}) {
            for (int place = 0; place < batch->images; ++place) {
                std::vector<SourceImage> sources;
                for (const TilePlan& tile : plans[place].tiles) {
                    const ImageView pixels = images[tile.image].view();
                    sources.push_back({pixels, kStored, mean_colour(pixels)});
                }
                fill_rectangle(sample.mutable_view(), sample.view().bounds(), before);
                painter.paint(plans[place], sources, sample.mutable_view());
                CHECK(difference(sample.view(), batch->image(place)).most == 0);
            }
        }
    }
}
