#include "data/augment/view.h"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace stoker {
namespace {

/// The share of tiles that are placed around an object. The others teach the background.
constexpr float kAroundObjects = 0.8F;

int rounded(double value) {
    return static_cast<int>(std::lround(value));
}

Size scaled(Size size, double x, double y) {
    return {std::max(1, rounded(size.width * x)), std::max(1, rounded(size.height * y))};
}

Point centre_of(Size size) {
    return {size.width / 2.0, size.height / 2.0};
}

/// In fractions of the picture.
Affine oriented(Orientation orientation) {
    const Affine transposition = orientation.transpose ? Affine{0, 1, 0, 1, 0, 0} : Affine{};
    const Point origin{orientation.flip_x ? 1.0 : 0.0, orientation.flip_y ? 1.0 : 0.0};
    return transposition.then(Affine::stretch(1 - 2 * origin.x, 1 - 2 * origin.y, origin));
}

/// It has yet to be given a canvas.
Crop whole_window(const AugmentSettings& settings, Size original, Size sample, Random& random) {
    Crop crop;
    crop.orientation = draw_orientation(settings, random);
    crop.original = crop.orientation.turned(original);
    crop.window = {0, 0, crop.original.width, crop.original.height};
    crop.area = {0, 0, sample.width, sample.height};
    return crop;
}

/// Where the photo's corner lies, before the turn, if the object is to be anywhere in the sample, and whole.
Point corner_to_show(const Box& object, const View& view, Random& random) {
    const auto anywhere = [&](int side, float length) {
        return side / 2.0 + std::max(0.0, (side - double{length}) / 2) * random.uniform(-1, 1);
    };
    const Affine turn = Affine::turn(view.angle, centre_of(view.sample));
    const Box turned = turned_box(turn, object);
    const double x = anywhere(view.sample.width, turned.w);
    const double y = anywhere(view.sample.height, turned.h);
    const Point before = turn.inverse()({x, y});
    return {before.x - object.x, before.y - object.y};
}

}  // namespace

View draw_view(const AugmentSettings& settings, Size sample, bool mosaic, Random& random) {
    View view{sample};
    view.zoom = random.uniform(1 - settings.scale_jitter, 1 + settings.scale_jitter);
    view.angle = random.uniform(-settings.rotate, settings.rotate) * std::numbers::pi / 180;
    const auto centre = [&](int side) {
        const double shift = random.uniform(-settings.translate, settings.translate);
        // Four pictures reach half a picture further than one, to each side.
        const double spread = mosaic ? view.zoom * random.uniform(-0.5F, 0.5F) : 0;
        return rounded(side * (0.5 + shift + spread));
    };
    view.x = centre(sample.width);
    view.y = centre(sample.height);
    return view;
}

Crop place_picture(const AugmentSettings& settings, const View& view, Size original,
                   const std::optional<Quadrant>& quadrant, Random& random) {
    Crop crop = whole_window(settings, original, view.sample, random);
    double x = view.zoom * view.sample.width / crop.original.width;
    double y = view.zoom * view.sample.height / crop.original.height;
    if (settings.letter_box) x = y = std::min(x, y);
    const auto [width, height] = scaled(crop.original, x, y);
    crop.canvas = {view.x - width / 2, view.y - height / 2, width, height};
    if (quadrant) {
        crop.area = area_of(*quadrant, view.sample);
        crop.canvas.x = quadrant->right ? view.x : view.x - width;
        crop.canvas.y = quadrant->bottom ? view.y : view.y - height;
    }
    return crop;
}

Crop place_photo(const AugmentSettings& settings, const View& view, Size original,
                 std::span<const Truth> labels, Random& random) {
    Crop crop = whole_window(settings, original, view.sample, random);
    const double scale = view.zoom * settings.tile_scale;
    const Size size = scaled(crop.original, scale, scale);

    Point corner = centre_of(view.sample);
    if (!labels.empty() && random.uniform() < kAroundObjects) {
        const Affine to_canvas = oriented(crop.orientation).then(Affine::stretch(size.width, size.height));
        corner = corner_to_show(turned_box(to_canvas, labels[random.below(labels.size())].box), view, random);
    } else {
        corner.x -= double{random.uniform()} * size.width;
        corner.y -= double{random.uniform()} * size.height;
    }
    // Detection keeps its tiles inside the photo. With a turn, that could push the object out.
    const auto inside = [&](double begin, int length, int side) {
        if (view.angle != 0) return rounded(begin);
        return std::clamp(rounded(begin), std::min(0, side - length), std::max(0, side - length));
    };
    crop.canvas = {inside(corner.x, size.width, view.sample.width),
                   inside(corner.y, size.height, view.sample.height), size.width, size.height};
    return crop;
}

Affine turned_map(const View& view, const Crop& crop) {
    const Rect& canvas = crop.canvas;
    return oriented(crop.orientation)
        .then(Affine::stretch(canvas.width, canvas.height, {1.0 * canvas.x, 1.0 * canvas.y}))
        .then(Affine::turn(view.angle, centre_of(view.sample)));
}

Box turned_box(const Affine& map, const Box& label) {
    const Point centre = map({label.x, label.y});
    return {static_cast<float>(centre.x), static_cast<float>(centre.y),
            static_cast<float>(std::hypot(map.xx * label.w, map.xy * label.h)),
            static_cast<float>(std::hypot(map.yx * label.w, map.yy * label.h))};
}

}  // namespace stoker
