#include "stoker/image/transform.h"

#include "image/pictures.h"
#include "stoker/image/draw.h"

using namespace stoker;
using namespace stoker::test;

namespace {

/// An image whose value at (x, y, channel) is given by a plain formula.
template <typename Value>
Image tabulate(Size size, int channels, const Value& value) {
    Image image(size, channels);
    for (int y = 0; y < size.height; ++y) {
        for (int x = 0; x < size.width; ++x) {
            for (int c = 0; c < channels; ++c)
                image.mutable_view().at(x, y)[c] = static_cast<uint8_t>(std::lround(value(x, y, c)));
        }
    }
    return image;
}

double bilinear(ImageView image, double x, double y, int channel) {
    double sum = 0;
    for (int row = 0; row < image.height; ++row) {
        for (int column = 0; column < image.width; ++column) {
            sum += image.at(column, row)[channel] *
                   std::max(0.0, 1 - std::abs(std::clamp(x, 0.0, image.width - 1.0) - column)) *
                   std::max(0.0, 1 - std::abs(std::clamp(y, 0.0, image.height - 1.0) - row));
        }
    }
    return sum;
}

Colour shifted(Colour colour, const ColourShift& shift) {
    Colour result{};
    shift_colours(ImageView::dense(colour.data(), {1, 1}, 3), shift, false,
                  MutableImageView::dense(result.data(), {1, 1}, 3));
    return result;
}

}  // namespace

TEST_CASE("resize_linear has half-pixel centres and stays inside its views") {
    for (const int channels : {1, 3}) {
        const Image whole = random_image({20, 16}, channels, 1);
        const ImageView source = whole.view().crop({3, 2, 13, 11});
        for (const Size size : {Size{7, 5}, {13, 11}, {30, 9}, {1, 1}}) {
            Image canvas = random_image({40, 20}, channels, 2);
            Image expected(canvas.view());
            const Rect area{4, 3, size.width, size.height};
            resize_linear(source, canvas.mutable_view().crop(area));
            const Image plain = tabulate(size, channels, [&](int x, int y, int c) {
                return bilinear(source, (x + 0.5) * 13 / size.width - 0.5, (y + 0.5) * 11 / size.height - 0.5,
                                c);
            });
            copy_pixels(plain.view(), expected.mutable_view().crop(area));
            CHECK(difference(canvas.view(), expected.view()).most <= 1);
        }
    }
}

TEST_CASE("resize_area takes the mean of what a pixel covers") {
    const Image source = random_image({15, 9}, 3, 3);
    Image result({6, 3}, 3);
    resize_area(source.view(), result.mutable_view());
    const Image expected = tabulate({6, 3}, 3, [&](int x, int y, int c) {
        double sum = 0;  // Five half pixels across and three whole ones down.
        for (int i = 0; i < 15; ++i) {
            const uint8_t* pixel = source.view().at((5 * x + i % 5) / 2, 3 * y + i / 5);
            sum += pixel[c];
        }
        return sum / 15;
    });
    CHECK(difference(result.view(), expected.view()).most <= 1);
}

TEST_CASE("gaussian_blur turns an edge into the normal distribution's curve") {
    const Image edge = tabulate({40, 3}, 3, [](int x, int, int) { return x < 20 ? 0.0 : 250.0; });
    Image result(edge.size(), 3);
    gaussian_blur(edge.view(), 17, result.mutable_view());
    constexpr double kSigma = 2.9;
    const Image expected = tabulate(
        edge.size(), 3, [](int x, int, int) { return 125 * std::erfc((19.5 - x) / kSigma / std::sqrt(2)); });
    CHECK(difference(result.view(), expected.view()).most <= 2);
}

TEST_CASE("orient transposes and then flips") {
    for (int code = 0; code < 16; ++code) {
        const Image source = random_image({70, 5}, code < 8 ? 1 : 3, 4);
        const Orientation orientation{(code & 1) != 0, (code & 2) != 0, (code & 4) != 0};
        const Size size = orientation.turned(source.size());
        Image result(size, source.channels());
        orient(source.view(), orientation, result.mutable_view());
        const Image expected = tabulate(size, source.channels(), [&](int x, int y, int c) {
            if (orientation.flip_x) x = size.width - 1 - x;
            if (orientation.flip_y) y = size.height - 1 - y;
            return static_cast<double>(
                (orientation.transpose ? source.view().at(y, x) : source.view().at(x, y))[c]);
        });
        CHECK(difference(result.view(), expected.view()).most == 0);
    }
}

TEST_CASE("mean_colour is the mean of each channel") {
    Image image({50, 4}, 3);
    fill_rectangle(image.mutable_view(), {0, 0, 50, 4}, {10, 100, 250});
    fill_rectangle(image.mutable_view(), {25, 0, 25, 4}, {30, 0, 200});
    CHECK(mean_colour(image.view()) == Colour{20, 50, 225});
    CHECK(mean_colour(tabulate({51, 2}, 1, [](int x, int, int) { return 2.0 * x; }).view())[0] == 50);
}

TEST_CASE("hue wraps upward and sticks at zero going down") {
    constexpr float kThird = 60.0F / 179;
    CHECK(shifted({200, 0, 0}, {.hue = kThird}) == Colour{0, 200, 0});
    CHECK(shifted({0, 0, 200}, {.hue = kThird}) == Colour{200, 0, 0});
    CHECK(shifted({0, 0, 200}, {.hue = -kThird}) == Colour{0, 200, 0});
    CHECK(shifted({200, 200, 0}, {.hue = -kThird}) == Colour{200, 0, 0});
    CHECK(shifted({200, 120, 120}, {.saturation = 0.5F}) == Colour{200, 160, 160});
    CHECK(shifted({200, 120, 120}, {.exposure = 2}) == Colour{255, 153, 153});
}

TEST_CASE("vector code and plain code give the same colours, mirrored or not") {
    Random random(5);
    for (const int width : {7, 8, 37, 300, 531}) {
        const Image source = random_image({width, 20}, 3, width);
        const ColourShift shift{random.uniform(-0.5F, 0.5F), random.scale(2), random.scale(2)};
        for (const bool mirror : {false, true}) {
            Image result(source.size(), 3);
            shift_colours(source.view(), shift, mirror, result.mutable_view());
            const Image one_by_one = tabulate(source.size(), 3, [&](int x, int y, int c) {
                const uint8_t* pixel = source.view().at(mirror ? width - 1 - x : x, y);
                return static_cast<double>(shifted({pixel[0], pixel[1], pixel[2]}, shift)[c]);
            });
            CHECK(difference(result.view(), one_by_one.view()).most == 0);
        }
    }
}

TEST_CASE("a grey image takes the exposure only") {
    const Image source = random_image({9, 2}, 1, 6);
    Image result(source.size(), 1);
    shift_colours(source.view(), {0.3F, 0.5F, 2}, true, result.mutable_view());
    const Image expected = tabulate(source.size(), 1, [&](int x, int y, int) {
        return std::min(255.0, 2.0 * *source.view().at(8 - x, y));
    });
    CHECK(difference(result.view(), expected.view()).most == 0);
}
