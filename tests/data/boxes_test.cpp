// Boxes follow pixels: whatever a block lights lies in a box of its class, and every box is lit inside.

#include <algorithm>

#include "data/samples.h"

using namespace stoker;
using namespace stoker::test;

namespace {

struct Case {
    const char* name;
    AugmentSettings augment;
    int lit_above = 127;
    bool any_channel = false;  ///< For changes that mix the channels.
    float slack = 1;           ///< In pixels.
};

struct Tally {
    int lit = 0, stray = 0, dark = 0, boxes = 0;
};

/// How far a pixel's centre lies inside a box; negative outside.
float depth(const Box& box, int x, int y, Size size) {
    return std::min({x + 0.5F - box.left() * size.width, box.right() * size.width - x - 0.5F,
                     y + 0.5F - box.top() * size.height, box.bottom() * size.height - y - 0.5F});
}

void inspect(ImageView image, std::span<const Truth> truths, int id, const Case& test, Tally& tally) {
    const auto lit = [&](int x, int y) {
        const uint8_t* pixel = image.at(x, y);
        return (test.any_channel ? *std::max_element(pixel, pixel + 3) : pixel[id]) > test.lit_above;
    };
    for (int y = 0; y < image.height; ++y) {
        for (int x = 0; x < image.width; ++x) {
            float deepest = -1e9F;
            for (const auto& [box, class_id] : truths) {
                if (test.any_channel || class_id == id)
                    deepest = std::max(deepest, depth(box, x, y, image.size()));
            }
            if (!lit(x, y)) {
                tally.dark += static_cast<int>(deepest > test.slack);
                continue;
            }
            // A sliver of a pixel's width rightly loses its box, so only what is thicker can be a stray.
            const bool thick = ((x > 0 && lit(x - 1, y)) || (x + 1 < image.width && lit(x + 1, y))) &&
                               ((y > 0 && lit(x, y - 1)) || (y + 1 < image.height && lit(x, y + 1)));
            tally.stray += static_cast<int>(thick && deepest < -test.slack);
            ++tally.lit;
        }
    }
}

Tally run(const Dataset& dataset, const Case& test) {
    LoaderOptions options = plain_options({64, 48}, 3);
    options.augment = test.augment;
    options.first_iteration = 5;
    ImageCache cache;
    Loader loader(dataset, cache, options);
    Tally tally;
    for (int round = 0; round < 12; ++round) {
        const BatchLease batch = loader.next();
        for (int i = 0; i < batch->images; ++i) {
            tally.boxes += batch->truth_counts[i];
            for (int id = 0; id < 3; ++id) inspect(batch->image(i), batch->truths_of(i), id, test, tally);
            for (const auto& [box, id] : batch->truths_of(i)) {
                REQUIRE(std::min({box.left(), box.top(), 1 - box.right(), 1 - box.bottom()}) > -1e-5F);
                REQUIRE(std::min(box.w * batch->width, box.h * batch->height) > 0.999F);
            }
        }
    }
    return tally;
}

}  // namespace

TEST_CASE("boxes follow pixels through every augmentation") {
    const std::vector<Case> cases{
        {"flip", {.jitter = 0}},
        {"jitter", {.flip = false, .jitter = 0.3F}},
        {"resize", {.jitter = 0.1F, .resize = 1.5F}},
        {"shrink only", {.resize = 0.7F}},
        {"letter_box", {.letter_box = true}},
        {"flip_vertical", {.flip_vertical = true}},
        {"rotate90", {.rotate90 = true, .letter_box = true}},
        {"mosaic", {.mosaic = true, .mosaic_bound = true, .jitter = 0.3F}},
        {"mosaic with letter_box", {.mosaic = true, .mosaic_bound = true, .letter_box = true}},
        {"mixup", {.mixup = true}, 80},
        {"blur", {.blur = 5}, 127, false, 2},
        {"noise", {.gaussian_noise = 12}},
        {"colour", {.hue = 0.1F, .saturation = 1.5F, .exposure = 1.3F}, 110, true},
        {"random", {.resize_step = 8, .random = 1.4F}},
        {"all geometry",
         {.flip_vertical = true,
          .rotate90 = true,
          .mosaic = true,
          .mosaic_bound = true,
          .letter_box = true,
          .resize_step = 8,
          .resize = 1.3F,
          .random = 1.2F}},
    };
    const BlockSet kept_whole(5, {90, 80}), reduced(5, {413, 611}, "jpg");
    for (const Case& test : cases) {
        for (const BlockSet* set : {&kept_whole, &reduced}) {
            const Tally tally = run(set->dataset, test);
            INFO(fmt::format("{}, reduced: {}", test.name, set == &reduced));
            CHECK(tally.boxes > 50);
            CHECK(tally.dark == 0);
            CHECK(tally.stray == 0);
        }
    }
}

TEST_CASE("without mosaic_bound, objects that another quadrant hides keep their labels") {
    const BlockSet set(5);
    const Tally bound = run(set.dataset, {"", {.mosaic = true, .mosaic_bound = true, .resize = 0.5F}});
    const Tally loose = run(set.dataset, {"", {.mosaic = true, .resize = 0.5F}});
    CHECK(loose.lit == bound.lit);
    CHECK(loose.boxes > bound.boxes);
    CHECK(loose.dark > 0);
    CHECK(loose.stray == 0);
}

TEST_CASE("extreme settings and tiny images stay within bounds") {
    const TempFolder folder;
    folder.write("dot.ppm", "P6 1 1 255 abc");
    folder.write("line.ppm", "P6 1 300 255 " + std::string(900, 'z'));
    for (const char* name : {"dot.txt", "line.txt"}) folder.write(name, "0 0.5 0.5 1 0.9");
    folder.write("list.txt", "dot.ppm\nline.ppm");
    AugmentSettings augment = varied_options().augment;
    augment.jitter = 0.9F;
    augment.resize = 4;
    for (const bool letter_box : {false, true}) {
        augment.letter_box = letter_box;
        CHECK(run(load_list(folder), {"", augment}).boxes > 0);
    }
    augment.affine = true;
    augment.scale_jitter = 0.9F;
    augment.translate = 0.5F;
    for (const float rotate : {0.F, 180.F}) {
        for (const bool tile : {false, true}) {
            augment.rotate = rotate;
            augment.tile = tile;
            augment.tile_scale = 4;
            augment.mosaic_share = tile ? 0 : 0.5F;
            CHECK(run(load_list(folder), {"", augment}).boxes > 0);
        }
    }
}
