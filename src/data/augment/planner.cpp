#include "data/augment/planner.h"

#include <algorithm>
#include <array>
#include <cmath>

namespace stoker {
namespace {

/// With `tile`, the share of the samples that show the whole photo, as detection looks at that too.
constexpr float kWholePhotos = 0.05F;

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

/// The part of a label that lies on its picture.
Box on_picture(const Box& label) {
    return clipped(label, {0, 0, 1, 1});
}

/// The part of an object that the sample shows, unless that is too little to learn from.
std::optional<Box> visible_part(const Box& box, Size sample) {
    constexpr float kFewestPixels = 2, kLeastShare = 0.25F;
    const Box part = clipped(box, {0, 0, sample.width, sample.height});
    if (std::min(part.w, part.h) < kFewestPixels || part.area() < kLeastShare * box.area())
        return std::nullopt;
    return part;
}

Rect pixels_of(const Box& box) {
    const int left = static_cast<int>(std::floor(box.left())), top = static_cast<int>(std::floor(box.top()));
    return {left, top, static_cast<int>(std::ceil(box.right())) - left,
            static_cast<int>(std::ceil(box.bottom())) - top};
}

}  // namespace

float largest_zoom(const AugmentSettings& settings) {
    return std::max(CacheOptions().decode_scale, 1 + settings.scale_jitter);
}

Planner::Planner(const Dataset& dataset, const SampleOrder& order, const LoaderOptions& options,
                 Measure measure)
    : dataset_(dataset),
      order_(order),
      settings_(options.augment),
      largest_(options.sizes().largest()),
      seed_(options.seed),
      first_plain_place_(first_plain_place(options)),
      measure_(std::move(measure)) {
    tile_boxes_.reserve(settings_.max_boxes);
    plan_.tiles.reserve(kMostTiles);
    plan_.truths.reserve(settings_.max_boxes);
    if (settings_.blur > 0) plan_.sharp.reserve(kMostTiles * settings_.max_boxes);
    // A row of the sample crosses two tiles at most.
    plan_.noise.reserve(size_t{2} * largest_.height);
}

const SamplePlan& Planner::plan(uint64_t place, Size size) {
    Random random(seed_, Purpose::augment, {place});
    const size_t first = order_.at(place);
    const bool combine = random.coin() && place < first_plain_place_;
    plan_.size = size;
    plan_.mixup = settings_.mixup && !settings_.mosaic && combine;
    plan_.tiles.clear();
    plan_.sharp.clear();
    plan_.noise.clear();
    plan_.truths.clear();
    if (settings_.affine) {
        const bool mosaic = random.uniform() < settings_.mosaic_share && place < first_plain_place_;
        plan_.mixup = settings_.mixup && combine && !mosaic;
        add_view(first, mosaic, random);
        // Another photo would cost a decoding for a single tile.
        if (plan_.mixup) add_view(settings_.tile ? first : order_.draw(random), false, random);
    } else if (settings_.mosaic && combine) {
        add_mosaic(first, random);
    } else {
        add_tile(first, std::nullopt, random);
        if (plan_.mixup) add_tile(order_.draw(random), std::nullopt, random);
    }
    return plan_;
}

void Planner::add_mosaic(size_t first, Random& random) {
    const auto [width, height] = plan_.size;
    const int cut_x = random.between(width / 5, width * 4 / 5);
    const int cut_y = random.between(height / 5, height * 4 / 5);
    const uint64_t place_of_first = random.below(4);
    for (uint64_t i = 0; i < 4; ++i) {
        const size_t image = i == place_of_first ? first : order_.draw(random);
        add_tile(image, Quadrant{i % 2 == 1, i / 2 == 1, cut_x, cut_y}, random);
    }
}

// The order of the draws is part of what a seed means.
void Planner::add_tile(size_t image, const std::optional<Quadrant>& quadrant, Random& random) {
    const SourceSizes sizes = measure_or_replace(image, Detail::full, random);
    const Crop crop = draw_crop(settings_, sizes.original, plan_.size, quadrant, random);
    const PixelMap map(crop, sizes.stored);
    TilePlan tile{image, map.source(), crop.orientation, map.target(), crop.area};
    tile.colour = draw_colour(random);
    tile.finish = tile.area;
    const int blur = settings_.blur > 0 ? std::array{0, 1, settings_.blur}[random.below(3)] : 0;
    const bool noise = settings_.gaussian_noise > 0 && random.coin();
    place_boxes(dataset_.truths(image), crop, map, random);
    if (blur > 0 && !tile.area.empty()) add_blur(blur, tile);
    if (noise && !tile.area.empty()) add_noise(tile, random);
    keep_boxes(tile.area, quadrant.has_value());
    plan_.tiles.push_back(tile);
}

void Planner::add_view(size_t first, bool mosaic, Random& random) {
    const auto [width, height] = plan_.size;
    const View view = draw_view(settings_, plan_.size, mosaic, random);
    tile_boxes_.clear();
    if (!mosaic) {
        add_picture(first, view, std::nullopt, random);
        return finish_view(random);
    }
    const int cut_x = std::clamp(view.x, 0, width), cut_y = std::clamp(view.y, 0, height);
    // The image whose turn it is gets the largest quadrant.
    const bool right = 2 * cut_x < width, bottom = 2 * cut_y < height;
    for (int i = 0; i < 4; ++i) {
        const Quadrant quadrant{right != (i % 2 == 1), bottom != (i / 2 == 1), cut_x, cut_y};
        if (view.angle == 0 && area_of(quadrant, plan_.size).empty()) continue;
        add_picture(i == 0 ? first : order_.draw(random), view, quadrant, random);
    }
    finish_view(random);
}

void Planner::add_picture(size_t image, const View& view, const std::optional<Quadrant>& quadrant,
                          Random& random) {
    const bool is_part = settings_.tile && random.uniform() >= kWholePhotos;
    const SourceSizes sizes = measure_or_replace(image, is_part ? Detail::tiles : detail_for(view), random);
    const std::span<const Truth> labels = dataset_.truths(image);
    const Crop crop = is_part ? place_photo(settings_, view, sizes.original, labels, random)
                              : place_picture(settings_, view, sizes.original, quadrant, random);
    const auto place_labels = [&](const auto& to_sample) {
        for (const Truth& label : labels) {
            const Box box = on_picture(label.box);
            if (box.w <= 0 || box.h <= 0) continue;
            if (const auto part = visible_part(to_sample(box), plan_.size))
                tile_boxes_.push_back({*part, label.class_id});
        }
    };
    TilePlan tile{.image = image, .colour = draw_colour(random)};
    if (view.angle == 0) {
        const PixelMap map(crop, sizes.stored);
        tile.source = map.source();
        tile.orientation = crop.orientation;
        tile.target = map.target();
        tile.area = crop.area;
        place_labels([&](const Box& box) { return map.to_sample(box); });
    } else {
        const Affine map = turned_map(view, crop);
        tile.to_source = map.inverse().then(Affine::stretch(sizes.stored.width, sizes.stored.height));
        if (!quadrant || plan_.tiles.empty()) tile.area = {0, 0, plan_.size.width, plan_.size.height};
        place_labels([&](const Box& box) { return turned_box(map, box); });
    }
    plan_.tiles.push_back(tile);
}

/// Blur and noise cover the whole sample, once its last picture is there.
void Planner::finish_view(Random& random) {
    TilePlan& last = plan_.tiles.back();
    last.finish = {0, 0, plan_.size.width, plan_.size.height};
    if (plan_.truths.size() + tile_boxes_.size() > static_cast<size_t>(settings_.max_boxes)) {
        random.shuffle(std::span(tile_boxes_));
        tile_boxes_.resize(settings_.max_boxes - plan_.truths.size());
    }
    if (settings_.blur > 0) add_blur(std::array{0, 1, settings_.blur}[random.below(3)], last);
    if (settings_.gaussian_noise > 0 && random.coin()) add_noise(last, random);
    keep_boxes(last.finish, false);
}

/// A bilinear resize to less than half would pass over pixels, so a small view takes a smaller copy.
Detail Planner::detail_for(const View& view) const {
    const double side =
        std::max(1.0 * view.sample.width / largest_.width, 1.0 * view.sample.height / largest_.height);
    const double shown = side * view.zoom / largest_zoom(settings_);
    return shown <= 0.25 ? Detail::quarter : shown <= 0.5 ? Detail::half : Detail::full;
}

ColourShift Planner::draw_colour(Random& random) const {
    ColourShift colour;
    colour.hue = random.uniform(-settings_.hue, settings_.hue);
    colour.saturation = random.scale(settings_.saturation);
    colour.exposure = random.scale(settings_.exposure);
    return colour;
}

SourceSizes Planner::measure_or_replace(size_t& image, Detail detail, Random& random) const {
    constexpr size_t kMostTries = 200;
    if (const auto sizes = measure_(image, plan_.tiles.size(), detail)) return *sizes;
    const size_t tries = std::min(dataset_.size(), kMostTries);
    const uint64_t shuffle = random.bits();
    for (size_t i = 0; i < tries; ++i) {
        image = image_at(i, dataset_.size(), shuffle);
        if (const auto sizes = measure_(image, plan_.tiles.size(), detail)) return *sizes;
    }
    fail(
        "{} training images in a row cannot be loaded, the last being {}. The warnings above give the "
        "reasons.",
        tries, dataset_.image_file(image));
}

void Planner::place_boxes(std::span<const Truth> labels, const Crop& crop, const PixelMap& map,
                          Random& random) {
    tile_boxes_.assign(labels.begin(), labels.end());
    random.shuffle(std::span(tile_boxes_));
    tile_boxes_.resize(std::min<size_t>(labels.size(), settings_.max_boxes));
    for (Truth& truth : tile_boxes_) truth.box = clipped(map.to_sample(truth.box), crop.canvas);
    std::erase_if(tile_boxes_, [](const Truth& truth) { return truth.box.w < 1 || truth.box.h < 1; });
}

/// As in Darknet, 1 blurs only the background. More blurs everything, but less if that would hide an object.
void Planner::add_blur(int strength, TilePlan& tile) {
    constexpr int kBackgroundSide = 17;
    if (strength > 1) {
        for (const Truth& truth : tile_boxes_)
            strength = std::min(strength, static_cast<int>(std::min(truth.box.w, truth.box.h)) / 8);
    }
    if (strength == 0) return;
    tile.blur_side = strength == 1 ? kBackgroundSide : strength / 2 * 2 + 1;
    if (strength > 1) return;
    tile.sharp.begin = plan_.sharp.size();
    for (const Truth& truth : tile_boxes_) {
        const Rect object = pixels_of(truth.box).within(tile.finish);
        if (!object.empty()) plan_.sharp.push_back(object);
    }
    tile.sharp.count = plan_.sharp.size() - tile.sharp.begin;
}

void Planner::add_noise(TilePlan& tile, Random& random) {
    tile.noise = {plan_.noise.size(), static_cast<size_t>(tile.finish.height)};
    for (int y = 0; y < tile.finish.height; ++y)
        plan_.noise.push_back(static_cast<uint16_t>(random.below(kNoiseStarts)));
}

void Planner::keep_boxes(const Rect& area, bool in_mosaic) {
    const auto [width, height] = plan_.size;
    for (const Truth& truth : tile_boxes_) {
        if (std::ssize(plan_.truths) == settings_.max_boxes) break;
        Box box = truth.box;
        if (in_mosaic) {
            box = clipped(box, settings_.mosaic_bound ? area : Rect{0, 0, width, height});
            if (box.w <= 1 || box.h <= 1 || box.w >= width || box.h >= height) continue;
        }
        plan_.truths.push_back(
            {{box.x / width, box.y / height, box.w / width, box.h / height}, truth.class_id});
    }
}

}  // namespace stoker
