#include "data/augment/painter.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "data/augment/paint_turned.h"
#include "stoker/base/random.h"
#include "stoker/image/draw.h"

namespace stoker {
namespace {

void fill_around(MutableImageView sample, const Rect& area, const Rect& hole, Colour colour) {
    if (hole.empty()) return fill_rectangle(sample, area, colour);
    const int right = hole.x + hole.width, bottom = hole.y + hole.height;
    fill_rectangle(sample, {area.x, area.y, area.width, hole.y - area.y}, colour);
    fill_rectangle(sample, {area.x, hole.y, hole.x - area.x, hole.height}, colour);
    fill_rectangle(sample, {right, hole.y, area.x + area.width - right, hole.height}, colour);
    fill_rectangle(sample, {area.x, bottom, area.width, area.y + area.height - bottom}, colour);
}

}  // namespace

// By the Box-Muller transform.
std::vector<uint8_t> make_noise(const AugmentSettings& settings, Size largest, int channels) {
    if (settings.gaussian_noise <= 0) return {};
    const int deviation = std::min(settings.gaussian_noise, 127);
    Random random(0);
    std::vector<uint8_t> noise(kNoiseStarts + static_cast<size_t>(largest.width) * channels);
    for (uint8_t& value : noise) {
        const float radius = std::sqrt(-2 * std::log(1 - random.uniform()));
        const float normal = radius * std::cos(2 * std::numbers::pi_v<float> * random.uniform());
        value = static_cast<uint8_t>(std::clamp(std::lround(normal * deviation), 0L, 255L));
    }
    return noise;
}

Colour shifted(Colour colour, int channels, const ColourShift& shift) {
    Colour result{};
    shift_colours(ImageView::dense(colour.data(), {1, 1}, channels), shift, false,
                  MutableImageView::dense(result.data(), {1, 1}, channels));
    return result;
}

Painter::Painter(const AugmentSettings& settings, Size largest, int channels)
    : resized_(largest, channels),
      spare_(largest, channels),
      noise_(make_noise(settings, largest, channels)) {
    if (settings.mixup) second_.reshape(largest, channels);
}

void Painter::paint(const SamplePlan& plan, std::span<const SourceImage> sources, MutableImageView sample) {
    for (size_t i = 0; i < plan.tiles.size(); ++i) {
        const TilePlan& tile = plan.tiles[i];
        const MutableImageView layer =
            plan.mixup && i > 0 ? second_.reshape(plan.size, sample.channels) : sample;
        if (!tile.target.empty())
            paint_picture(sources[i].pixels.crop(tile.source), tile, layer.crop(tile.target));
        fill_around(layer, tile.area, tile.target, shifted(sources[i].mean, layer.channels, tile.colour));
        if (tile.to_source) {
            paint_turned(sources[i].pixels, *tile.to_source, tile.colour,
                         spare_.reshape({layer.width, 1}, layer.channels), layer);
        }
        if (tile.blur_side > 0) blur(tile, tile.sharp.of(plan.sharp), layer);
        if (tile.noise.count > 0) add_noise(tile.noise.of(plan.noise), layer.crop(tile.finish));
    }
    if (plan.mixup) blend_evenly(second_.view(), sample);
}

void Painter::paint_picture(ImageView source, const TilePlan& tile, MutableImageView target) {
    const Orientation orientation = tile.orientation;
    if (orientation == Orientation{} && tile.colour == ColourShift{}) return resize_linear(source, target);

    resize_linear(source, resized_.reshape(orientation.turned(target.size()), target.channels));
    ImageView picture = resized_.view();
    if (orientation.transpose) {
        orient(picture, {.transpose = true}, spare_.reshape(target.size(), target.channels));
        picture = spare_.view();
    }
    shift_colours(orientation.flip_y ? upside_down(picture) : picture, tile.colour, orientation.flip_x,
                  target);
}

void Painter::blur(const TilePlan& tile, std::span<const Rect> spared, MutableImageView sample) {
    const MutableImageView sharp = spare_.reshape(sample.size(), sample.channels);
    copy_pixels(sample.crop(tile.finish), sharp.crop(tile.finish));
    gaussian_blur(sharp.crop(tile.finish), tile.blur_side, sample.crop(tile.finish));
    for (const Rect& object : spared) copy_pixels(sharp.crop(object), sample.crop(object));
}

void Painter::add_noise(std::span<const uint16_t> starts, MutableImageView area) const {
    for (int y = 0; y < area.height; ++y) add_saturating(&noise_[starts[y]], {area.row(y), area.row_bytes()});
}

}  // namespace stoker
