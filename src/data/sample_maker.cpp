#include "data/sample_maker.h"

#include <algorithm>
#include <cmath>

#include "data/order.h"
#include "stoker/base/stopwatch.h"

namespace stoker {
namespace {

/// A turned image shows its height along the sample's width.
Size largest_view(const LoaderOptions& options) {
    const Size largest = options.sizes().largest();
    const int longer = std::max(largest.width, largest.height);
    return options.augment.rotate90 ? Size{longer, longer} : largest;
}

uint64_t first_plain_place(const LoaderOptions& options) {
    if (options.augment.mosaic_off == 0) return UINT64_MAX;
    const int64_t plain = std::llround(double{options.augment.mosaic_off} * options.max_batches);
    return static_cast<uint64_t>(options.max_batches - plain) * options.batch_images;
}

Box clipped(const Box& box, const Rect& bounds) {
    const float left = std::max<float>(box.left(), bounds.x);
    const float top = std::max<float>(box.top(), bounds.y);
    const float right = std::min<float>(box.right(), bounds.x + bounds.width);
    const float bottom = std::min<float>(box.bottom(), bounds.y + bounds.height);
    return {(left + right) / 2, (top + bottom) / 2, right - left, bottom - top};
}

}  // namespace

SampleMaker::SampleMaker(const Dataset& dataset, ImageCache& cache, const LoaderOptions& options)
    : dataset_(dataset),
      cache_(cache),
      settings_(options.augment),
      seed_(options.seed),
      first_plain_place_(first_plain_place(options)),
      request_(cache.training_request(largest_view(options), options.channels)),
      painter_(options.augment, options.sizes().largest(), options.channels) {
    if (settings_.mixup) second_.reshape(options.sizes().largest(), options.channels);
    kept_.reserve(settings_.max_boxes);
    tile_boxes_.reserve(settings_.max_boxes);
}

int SampleMaker::make(uint64_t place, MutableImageView pixels, std::span<Truth> truths) {
    const Stopwatch watch;
    const double counted = space_.seconds.total();
    Random random(seed_, Purpose::augment, {place});
    const size_t first = image_at(place, dataset_.size(), seed_);
    const bool combine = random.coin() && place < first_plain_place_;
    kept_.clear();
    if (settings_.mosaic && combine) {
        make_mosaic(first, random, pixels);
    } else {
        add_tile(first, std::nullopt, random, pixels);
        if (settings_.mixup && !settings_.mosaic && combine) {
            const size_t other = random.below(dataset_.size());
            add_tile(other, std::nullopt, random, second_.reshape(pixels.size(), pixels.channels));
            blend_evenly(second_.view(), pixels);
        }
    }
    std::fill(std::ranges::copy(kept_, truths.begin()).out, truths.end(), Truth{});
    space_.seconds.augment += watch.seconds() - (space_.seconds.total() - counted);
    return static_cast<int>(kept_.size());
}

void SampleMaker::make_mosaic(size_t first, Random& random, MutableImageView pixels) {
    const int cut_x = random.between(pixels.width / 5, pixels.width * 4 / 5);
    const int cut_y = random.between(pixels.height / 5, pixels.height * 4 / 5);
    const uint64_t place_of_first = random.below(4);
    for (uint64_t i = 0; i < 4; ++i) {
        const size_t index = i == place_of_first ? first : random.below(dataset_.size());
        add_tile(index, Quadrant{i % 2 == 1, i / 2 == 1, cut_x, cut_y}, random, pixels);
    }
}

void SampleMaker::add_tile(size_t index, const std::optional<Quadrant>& quadrant, Random& random,
                           MutableImageView pixels) {
    const SourceImage source = fetch_or_replace(index, random);
    const TilePlan plan = plan_tile(settings_, source.original, pixels.size(), quadrant, random);
    const TileLayout layout(plan, source.pixels.size());
    place_boxes(dataset_.truths(index), plan, layout, random);
    painter_.paint(source, plan, layout, tile_boxes_, random, pixels);
    keep_boxes(plan, quadrant.has_value(), pixels.size());
}

SourceImage SampleMaker::fetch_or_replace(size_t& index, Random& random) {
    constexpr size_t kMostTries = 200;
    if (const auto source = cache_.fetch(dataset_.image_file(index), request_, space_)) return *source;
    const size_t tries = std::min(dataset_.size(), kMostTries);
    const uint64_t shuffle = random.bits();
    for (size_t i = 0; i < tries; ++i) {
        index = image_at(i, dataset_.size(), shuffle);
        if (const auto source = cache_.fetch(dataset_.image_file(index), request_, space_)) return *source;
    }
    fail(
        "{} training images in a row cannot be loaded, the last being {}. The warnings above give the "
        "reasons.",
        tries, dataset_.image_file(index));
}

void SampleMaker::place_boxes(std::span<const Truth> labels, const TilePlan& plan, const TileLayout& layout,
                              Random& random) {
    tile_boxes_.assign(labels.begin(), labels.end());
    random.shuffle(std::span(tile_boxes_));
    tile_boxes_.resize(std::min<size_t>(labels.size(), settings_.max_boxes));
    for (Truth& truth : tile_boxes_) truth.box = clipped(layout.to_sample(truth.box), plan.canvas);
    std::erase_if(tile_boxes_, [](const Truth& truth) { return truth.box.w < 1 || truth.box.h < 1; });
}

void SampleMaker::keep_boxes(const TilePlan& plan, bool in_mosaic, Size sample) {
    const auto [width, height] = sample;
    for (const Truth& truth : tile_boxes_) {
        if (kept_.size() == static_cast<size_t>(settings_.max_boxes)) break;
        Box box = truth.box;
        if (in_mosaic) {
            box = clipped(box, settings_.mosaic_bound ? plan.area : Rect{0, 0, width, height});
            if (box.w <= 1 || box.h <= 1 || box.w >= width || box.h >= height) continue;
        }
        kept_.push_back({{box.x / width, box.y / height, box.w / width, box.h / height}, truth.class_id});
    }
}

}  // namespace stoker
