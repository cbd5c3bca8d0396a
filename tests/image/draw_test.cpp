#include "stoker/image/draw.h"

#include <limits>
#include <numbers>

#include "image/pictures.h"

using namespace stoker;

namespace {

constexpr Colour kWhite{255, 255, 255};

/// The pixels that `draw` lights in `part` of a black image.
int lit_by(const std::function<void(MutableImageView)>& draw, const Rect& part = {0, 0, 100, 100}) {
    Image image({100, 100}, 3);
    std::fill_n(image.mutable_view().pixels, image.bytes(), 0);
    draw(image.mutable_view());
    int count = 0;
    for (int y = 0; y < part.height; ++y) {
        for (int x = 0; x < part.width; ++x) count += image.view().crop(part).at(x, y)[2] / 255;
    }
    return count;
}

}  // namespace

TEST_CASE("shapes have their areas, and are clipped to the image") {
    CHECK(lit_by([](auto image) { fill_rectangle(image, {-5, 90, 12, 50}, kWhite); }) == 70);
    CHECK(lit_by([](auto image) { fill_rectangle(image, {100, 0, 5, 5}, kWhite); }) == 0);
    CHECK(lit_by([](auto image) { draw_rectangle(image, {10, 10, 20, 10}, kWhite, 2); }) == 200 - 16 * 6);
    CHECK(lit_by([](auto image) {
              fill_triangle(image, {10, 10, 80, 60}, kWhite);
          }) == doctest::Approx(2400).epsilon(0.02));
    CHECK(lit_by([](auto image) {
              fill_ellipse(image, {-40, 10, 80, 60}, kWhite);
          }) == doctest::Approx(std::numbers::pi * 600).epsilon(0.02));
}

TEST_CASE("text stays within its size, and any byte is safe") {
    const auto write = [](std::string_view text, int scale) {
        return [=](MutableImageView image) { draw_text(image, 5, 7, text, kWhite, scale); };
    };
    const Size size = text_size("Wg@9", 2);
    CHECK(lit_by(write("Wg@9", 1)) > 30);
    CHECK(lit_by(write("Wg@9", 2), {5, 7, size.width, size.height}) == 4 * lit_by(write("Wg@9", 1)));
    CHECK(lit_by(write("\xC3\xA9\n", 1)) == lit_by(write("??", 1)));
}

TEST_CASE("a box that is huge or undefined still draws safely") {
    const Rect whole = pixel_rect(0.5F, 0.5F, 1e30F, std::numeric_limits<float>::infinity(), {100, 100});
    CHECK(whole.size() == Size{100, 100});
    CHECK(pixel_rect(std::nanf(""), 0.5F, 0.1F, 0.1F, {100, 100}).empty());
    CHECK(lit_by([&](auto image) { draw_labelled_box(image, whole, std::string(200, 'x'), kWhite); }) > 700);
}
