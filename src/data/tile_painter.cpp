#include "data/tile_painter.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "stoker/image/draw.h"

namespace stoker {
namespace {

constexpr size_t kNoiseStarts = 65536;
constexpr int kBackgroundBlurSide = 17;

/// max(0, N(0, deviation²)), by the Box-Muller transform.
std::vector<uint8_t> make_noise(int deviation, size_t count) {
    Random random(0);
    std::vector<uint8_t> noise(count);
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

void fill_around(MutableImageView sample, const Rect& area, const Rect& hole, Colour colour) {
    if (hole.empty()) return fill_rectangle(sample, area, colour);
    const int right = hole.x + hole.width, bottom = hole.y + hole.height;
    fill_rectangle(sample, {area.x, area.y, area.width, hole.y - area.y}, colour);
    fill_rectangle(sample, {area.x, hole.y, hole.x - area.x, hole.height}, colour);
    fill_rectangle(sample, {right, hole.y, area.x + area.width - right, hole.height}, colour);
    fill_rectangle(sample, {area.x, bottom, area.width, area.y + area.height - bottom}, colour);
}

Rect pixels_of(const Box& box) {
    const int left = static_cast<int>(std::floor(box.left())), top = static_cast<int>(std::floor(box.top()));
    return {left, top, static_cast<int>(std::ceil(box.right())) - left,
            static_cast<int>(std::ceil(box.bottom())) - top};
}

}  // namespace

TilePainter::TilePainter(const AugmentSettings& settings, Size largest, int channels)
    : resized_(largest, channels), spare_(largest, channels) {
    if (settings.gaussian_noise > 0) {
        noise_ =
            make_noise(std::min(settings.gaussian_noise, 127), kNoiseStarts + resized_.view().row_bytes());
    }
}

void TilePainter::paint(const SourceImage& source, const TilePlan& plan, const TileLayout& layout,
                        std::span<const Truth> boxes, Random& random, MutableImageView sample) {
    const Rect target = layout.target();
    if (!target.empty()) paint_picture(source.pixels.crop(layout.source()), plan, sample.crop(target));
    fill_around(sample, plan.area, target, shifted(source.mean, sample.channels, plan.colour));
    if (plan.area.empty()) return;
    if (plan.blur > 0) blur(plan.blur, boxes, plan.area, sample);
    if (plan.noise) add_noise(sample.crop(plan.area), random);
}

void TilePainter::paint_picture(ImageView source, const TilePlan& plan, MutableImageView target) {
    const Orientation orientation = plan.orientation;
    if (orientation == Orientation{} && plan.colour == ColourShift{}) return resize_linear(source, target);

    resize_linear(source, resized_.reshape(orientation.turned(target.size()), target.channels));
    ImageView picture = resized_.view();
    if (orientation.transpose) {
        orient(picture, {.transpose = true}, spare_.reshape(target.size(), target.channels));
        picture = spare_.view();
    }
    shift_colours(orientation.flip_y ? upside_down(picture) : picture, plan.colour, orientation.flip_x,
                  target);
}

void TilePainter::blur(int strength, std::span<const Truth> boxes, const Rect& area,
                       MutableImageView sample) {
    if (strength > 1) {
        for (const Truth& truth : boxes) {
            strength = std::min(strength, static_cast<int>(std::min(truth.box.w, truth.box.h)) / 8);
        }
        if (strength == 0) return;
    }
    const MutableImageView sharp = spare_.reshape(sample.size(), sample.channels);
    copy_pixels(sample.crop(area), sharp.crop(area));
    gaussian_blur(sharp.crop(area), strength == 1 ? kBackgroundBlurSide : strength / 2 * 2 + 1,
                  sample.crop(area));
    if (strength > 1) return;
    for (const Truth& truth : boxes) {
        const Rect object = pixels_of(truth.box).within(area);
        if (!object.empty()) copy_pixels(sharp.crop(object), sample.crop(object));
    }
}

void TilePainter::add_noise(MutableImageView area, Random& random) const {
    for (int y = 0; y < area.height; ++y) {
        add_saturating(noise_.data() + random.below(kNoiseStarts), {area.row(y), area.row_bytes()});
    }
}

}  // namespace stoker
