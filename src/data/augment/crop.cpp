#include "data/augment/crop.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

namespace stoker {
namespace {

int rounded(double value) {
    return static_cast<int>(std::lround(value));
}

/// What is cut from the two ends of one axis. A negative margin pads.
struct Margins {
    int length;
    int before = 0, after = 0;

    int kept() const { return length - before - after; }

    void jitter(float amount, Random& random) {
        const float reach = std::trunc(length * amount);
        before = static_cast<int>(random.uniform(-reach, reach));
        after = static_cast<int>(random.uniform(-reach, reach));
    }

    void resize(float factor, float share_before, float share_after) {
        const float most = std::max(factor, 1 / factor);
        const float low = std::trunc(length * (1 - most) / 2);
        const float high = factor < 1 ? 0 : std::trunc(length * (1 - 1 / most) / 2);
        before = static_cast<int>(before + low + share_before * (high - low));
        after = static_cast<int>(after + low + share_after * (high - low));
    }

    void pad_to(float wanted) {
        const float half = std::max(0.0F, wanted - length) / 2;
        before = static_cast<int>(before - half);
        after = static_cast<int>(after - half);
    }

    /// Moves the window to the end of the image that lies outermost in a mosaic.
    void push_outward(bool far_half) {
        (far_half ? before : after) += std::exchange(far_half ? after : before, 0);
    }

    /// Where a quadrant's crop starts on the canvas. It keeps clear of the padding at the cut.
    int crop_start(bool far_half, int cut, int side) const {
        const int padding =
            static_cast<int>(int64_t{std::max(0, -(far_half ? before : after))} * side / length);
        return far_half ? std::min(cut, padding) : side - cut - std::min(side - cut, padding);
    }
};

AxisMap map_axis(const Crop& crop, int Rect::*begin, int Rect::*length, int original, int stored) {
    const double scale = static_cast<double>(crop.canvas.*length) / crop.window.*length;
    return {crop.canvas.*begin - crop.window.*begin * scale, original * scale, crop.area.*begin,
            crop.area.*length, stored};
}

}  // namespace

Orientation draw_orientation(const AugmentSettings& settings, Random& random) {
    constexpr std::array<Orientation, 4> kQuarterTurns{
        {{}, {true, true, false}, {false, true, true}, {true, false, true}}};
    Orientation orientation = kQuarterTurns[settings.rotate90 ? random.below(4) : 0];
    if (settings.flip && random.coin()) orientation.flip_x = !orientation.flip_x;
    if (settings.flip_vertical && random.coin()) orientation.flip_y = !orientation.flip_y;
    return orientation;
}

Rect area_of(const Quadrant& quadrant, Size sample) {
    const auto [right, bottom, cut_x, cut_y] = quadrant;
    return {right ? cut_x : 0, bottom ? cut_y : 0, right ? sample.width - cut_x : cut_x,
            bottom ? sample.height - cut_y : cut_y};
}

// Margins are drawn alike for both ends, so they may as well be drawn after the flip.
Crop draw_crop(const AugmentSettings& settings, Size original, Size sample,
               const std::optional<Quadrant>& quadrant, Random& random) {
    Crop crop;
    crop.orientation = draw_orientation(settings, random);
    crop.original = crop.orientation.turned(original);
    Margins x{crop.original.width}, y{crop.original.height};
    x.jitter(settings.jitter, random);
    y.jitter(settings.jitter, random);
    if (settings.resize > 0 && settings.resize != 1) {
        const float share_before = random.uniform();
        const float share_after = random.uniform();
        x.resize(settings.resize, share_before, share_after);
        y.resize(settings.resize, share_before, share_after);
    }
    if (settings.letter_box) {
        x.pad_to(static_cast<float>(y.length) * sample.width / sample.height);
        y.pad_to(static_cast<float>(x.length) * sample.height / sample.width);
    }
    if (quadrant && random.coin()) {
        x.push_outward(quadrant->right);
        y.push_outward(quadrant->bottom);
    }
    if (x.kept() <= 0 || y.kept() <= 0) x.before = x.after = y.before = y.after = 0;

    crop.window = {x.before, y.before, x.kept(), y.kept()};
    crop.area = crop.canvas = {0, 0, sample.width, sample.height};
    if (quadrant) {
        crop.area = area_of(*quadrant, sample);
        crop.canvas.x = crop.area.x - x.crop_start(quadrant->right, quadrant->cut_x, sample.width);
        crop.canvas.y = crop.area.y - y.crop_start(quadrant->bottom, quadrant->cut_y, sample.height);
    }
    return crop;
}

AxisMap::AxisMap(double image_begin, double image_length, int area_begin, int area_length, int stored_length)
    : image_begin_(image_begin), scale_(image_length / stored_length), stored_length_(stored_length) {
    const auto visible = [&](double edge) {
        return rounded(std::clamp<double>(edge, area_begin, area_begin + area_length));
    };
    target_begin = visible(image_begin);
    target_length = visible(image_begin + image_length) - target_begin;
    if (target_length == 0) return;
    const auto stored = [&](int edge) { return rounded((edge - image_begin) / scale_); };
    source_begin = std::clamp(stored(target_begin), 0, stored_length - 1);
    source_length =
        std::clamp(stored(target_begin + target_length), source_begin + 1, stored_length) - source_begin;
}

double AxisMap::to_sample(double fraction) const {
    const double position = fraction * stored_length_;
    if (target_length == 0) return image_begin_ + position * scale_;
    const double offset = position - source_begin;
    const double inside = std::clamp<double>(offset, 0, source_length);
    return target_begin + inside * target_length / source_length + (offset - inside) * scale_;
}

PixelMap::PixelMap(const Crop& crop, Size stored)
    : orientation_(crop.orientation),
      stored_(crop.orientation.turned(stored)),
      x_(map_axis(crop, &Rect::x, &Rect::width, crop.original.width, stored_.width)),
      y_(map_axis(crop, &Rect::y, &Rect::height, crop.original.height, stored_.height)) {}

Rect PixelMap::source() const {
    Rect part{x_.source_begin, y_.source_begin, x_.source_length, y_.source_length};
    if (orientation_.flip_x) part.x = stored_.width - part.x - part.width;
    if (orientation_.flip_y) part.y = stored_.height - part.y - part.height;
    return orientation_.transpose ? Rect{part.y, part.x, part.height, part.width} : part;
}

Box PixelMap::to_sample(Box label) const {
    if (orientation_.transpose) label = {label.y, label.x, label.h, label.w};
    if (orientation_.flip_x) label.x = 1 - label.x;
    if (orientation_.flip_y) label.y = 1 - label.y;
    const double left = x_.to_sample(label.left()), right = x_.to_sample(label.right());
    const double top = y_.to_sample(label.top()), bottom = y_.to_sample(label.bottom());
    return {static_cast<float>((left + right) / 2), static_cast<float>((top + bottom) / 2),
            static_cast<float>(right - left), static_cast<float>(bottom - top)};
}

}  // namespace stoker
