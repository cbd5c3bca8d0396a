#include "data/feed/device_plan.h"

#include <algorithm>

#include "data/augment/paint_turned.h"
#include "data/augment/painter.h"

namespace stoker {
namespace {

static_assert(kMostTiles == PaintSample::kMostTiles);

PixelRect pixel_rect_of(const Rect& rect) {
    return rect.empty() ? PixelRect{} : PixelRect{rect.x, rect.y, rect.width, rect.height};
}

/// The begin and the end of the pixels that a sample reaches. The margin is for the bilinear neighbours.
std::pair<int, int> reach_of(const TurnedAxis& axis, Size sample, int length) {
    constexpr int64_t kMargin = 2;
    const int right = sample.width - 1, bottom = sample.height - 1;
    const auto [least, most] =
        std::minmax({axis.at(0, 0), axis.at(right, 0), axis.at(0, bottom), axis.at(right, bottom)});
    const auto within = [&](int64_t pixel) {
        return static_cast<int>(std::clamp<int64_t>(pixel, 0, length));
    };
    return {within(least / TurnedAxis::kOne - kMargin), within(most / TurnedAxis::kOne + kMargin + 1)};
}

PaintTile device_tile(const TilePlan& tile, const SourceImage& source, ImageView part, Size sample) {
    const Colour fill = shifted(source.mean, source.pixels.channels, tile.colour);
    PaintTile result{.area = pixel_rect_of(tile.area),
                     .target = pixel_rect_of(tile.target),
                     .noisy = tile.noise.count > 0 ? pixel_rect_of(tile.finish) : PixelRect{},
                     .source = part.pixels,
                     .stride = part.stride,
                     .width = part.width,
                     .height = part.height,
                     .colour = HsvShift::of(tile.colour.hue, tile.colour.saturation, tile.colour.exposure),
                     .fill = {fill[0], fill[1], fill[2]},
                     .transpose = tile.orientation.transpose,
                     .flip_x = tile.orientation.flip_x,
                     .flip_y = tile.orientation.flip_y,
                     .shifts_colour = tile.colour != ColourShift{}};
    if (!tile.to_source) return result;
    const Rect shown = part_shown(tile, source.pixels.size(), sample);
    const auto [across, down] = turned_axes(*tile.to_source);
    result.turned = true;
    result.source_x = {across.origin - shown.x * TurnedAxis::kOne, across.per_column, across.per_row};
    result.source_y = {down.origin - shown.y * TurnedAxis::kOne, down.per_column, down.per_row};
    return result;
}

}  // namespace

bool suits_device(const SamplePlan& plan) {
    return std::ranges::none_of(plan.tiles, [](const TilePlan& tile) { return tile.blur_side > 0; });
}

Rect part_shown(const TilePlan& tile, Size stored, Size sample) {
    if (!tile.to_source) return tile.target.empty() ? Rect{} : tile.source;
    const auto [across, down] = turned_axes(*tile.to_source);
    const auto [left, right] = reach_of(across, sample, stored.width);
    const auto [top, bottom] = reach_of(down, sample, stored.height);
    const Rect part{left, top, right - left, bottom - top};
    return part.empty() ? Rect{} : part;
}

PaintSample device_sample(const SamplePlan& plan, std::span<const SourceImage> sources,
                          std::span<const ImageView> parts, int first_noise_start) {
    PaintSample sample{.tile_count = static_cast<int>(plan.tiles.size()),
                       .mixup = plan.mixup,
                       .has_noise = !plan.noise.empty()};
    for (size_t i = 0; i < plan.tiles.size(); ++i) {
        sample.tiles[i] = device_tile(plan.tiles[i], sources[i], parts[i], plan.size);
        sample.tiles[i].first_noise_start = first_noise_start + static_cast<int>(plan.tiles[i].noise.begin);
    }
    return sample;
}

}  // namespace stoker
