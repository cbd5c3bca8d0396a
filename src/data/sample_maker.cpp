#include "data/sample_maker.h"

#include <algorithm>

#include "stoker/base/stopwatch.h"

namespace stoker {

SampleMaker::SampleMaker(const Dataset& dataset, const SampleOrder& order, ImageCache& cache,
                         const LoaderOptions& options)
    : fetcher_(dataset, cache, options),
      writer_(dataset, cache, fetcher_, options),
      planner_(dataset, order, options,
               [this](size_t image, size_t tile, Detail detail) { return measure(image, tile, detail); }),
      painter_(options.augment, options.sizes().largest(), options.channels) {}

int SampleMaker::make(uint64_t place, MutableImageView pixels, std::span<Truth> truths,
                      const FeedPlace& feed) {
    const Stopwatch watch;
    feed_ = feed;
    const SamplePlan& plan = paint_or_leave(place, pixels);
    std::fill(std::ranges::copy(plan.truths, truths.begin()).out, truths.end(), Truth{});
    seconds_ = fetcher_.finish();
    seconds_.read += writer_.take_read_seconds();
    seconds_.augment = watch.seconds() - seconds_.total();
    return static_cast<int>(plan.truths.size());
}

const SamplePlan& SampleMaker::paint_or_leave(uint64_t place, MutableImageView pixels) {
    const SamplePlan& plan = planner_.plan(place, pixels.size());
    if (feed_.batch != nullptr) {
        if (writer_.write(feed_, plan)) return plan;
        if (!writer_.fetch_the_rest(plan)) {
            feed_ = {};
            return paint_or_leave(place, pixels);
        }
    }
    painter_.paint(plan, fetcher_.sources(), pixels);
    return plan;
}

/// Only decoding shows whether an image can be loaded, so its pixels are kept for the painter.
std::optional<SourceSizes> SampleMaker::measure(size_t image, size_t tile, Detail detail) {
    const std::optional<SourceImage> source = feed_.batch != nullptr
                                                  ? writer_.locate(feed_, image, tile, detail)
                                                  : fetcher_.fetch(image, tile, detail);
    if (!source) return std::nullopt;
    return SourceSizes{source->original, source->pixels.size()};
}

}  // namespace stoker
