// Zoomed, turned and tiled samples, against the pixels that their boxes were drawn around.

#include <algorithm>
#include <cmath>
#include <set>

#include "data/augment/paint_turned.h"
#include "data/augment/planner.h"
#include "data/samples.h"
#include "stoker/data/epoch.h"
#include "stoker/image/draw.h"

using namespace stoker;
using namespace stoker::test;

namespace {

constexpr Size kSample{96, 64};

/// Black pictures with three ellipses each, whose class is the channel that they light.
struct EllipseSet {
    TempFolder folder;
    Dataset dataset;

    EllipseSet(int images, Size size, Size object) {
        Random random(5);
        std::string list;
        for (int index = 0; index < images; ++index) {
            Image image(size, 3);
            fill_rectangle(image.mutable_view(), image.view().bounds(), {0, 0, 0});
            std::string labels;
            for (int id = 0; id < 3; ++id) {
                const int x = size.width * (1 + 2 * id) / 6 - object.width / 2;
                const int y = random.between(size.height / 8, size.height * 7 / 8 - object.height);
                Colour colour{};
                colour[id] = 255;
                fill_ellipse(image.mutable_view(), {x, y, object.width, object.height}, colour);
                labels += fmt::format("{} {} {} {} {}\n", id, (x + object.width / 2.0) / size.width,
                                      (y + object.height / 2.0) / size.height,
                                      1.0 * object.width / size.width, 1.0 * object.height / size.height);
            }
            save_image(image.view(), folder / fmt::format("{}.png", index));
            folder.write(fmt::format("{}.txt", index), labels);
            list += fmt::format("{}.png\n", index);
        }
        folder.write("list.txt", list);
        dataset = load_list(folder);
    }
};

struct Edges {
    float left = 1e9F, top = 1e9F, right = -1e9F, bottom = -1e9F;

    bool reaches(float x, float y) const {
        return x > left - 2 && x < right + 2 && y > top - 2 && y < bottom + 2;
    }
    bool is_cut(Size size) const {
        return std::min({left, top, size.width - right, size.height - bottom}) < 1;
    }
};

struct Survey {
    int samples = 0, with_objects = 0;
    std::vector<float> widths;  ///< Of the boxes that the sample's edge does not cut.
    float worst_edge = 0;       ///< How far one of theirs is from that of its pixels.
    int deepest_stray = 0;      ///< How far from the sample's edge a lit pixel lacks a box.

    void add(ImageView image, std::span<const Truth> truths) {
        ++samples;
        with_objects += truths.empty() ? 0 : 1;
        std::vector<Edges> boxes, lit(truths.size());
        for (const auto& [box, id] : truths) {
            boxes.push_back({box.left() * image.width, box.top() * image.height, box.right() * image.width,
                             box.bottom() * image.height});
            REQUIRE(std::min({box.left(), box.top(), 1 - box.right(), 1 - box.bottom()}) > -1e-5F);
            REQUIRE(std::min(box.w * image.width, box.h * image.height) > 1.999F);
        }
        for (int at = 0; at < image.width * image.height * 3; ++at) {
            if (image.pixels[at] < 128) continue;
            const int x = at / 3 % image.width, y = at / 3 / image.width;
            bool found = false;
            for (size_t i = 0; i < truths.size(); ++i) {
                if (truths[i].class_id != at % 3 || !boxes[i].reaches(x + 0.5F, y + 0.5F)) continue;
                found = true;
                lit[i] = {std::min<float>(lit[i].left, x), std::min<float>(lit[i].top, y),
                          std::max<float>(lit[i].right, x + 1), std::max<float>(lit[i].bottom, y + 1)};
            }
            if (!found)
                deepest_stray = std::max(deepest_stray, std::min({x, y, image.width - x, image.height - y}));
        }
        for (size_t i = 0; i < truths.size(); ++i) {
            const Edges& box = boxes[i];
            if (box.is_cut(image.size())) continue;
            widths.push_back(box.right - box.left);
            worst_edge =
                std::max({worst_edge, std::abs(box.left - lit[i].left), std::abs(box.top - lit[i].top),
                          std::abs(box.right - lit[i].right), std::abs(box.bottom - lit[i].bottom)});
        }
    }
};

LoaderOptions options_with(const AugmentSettings& augment) {
    LoaderOptions options = plain_options(kSample, 10);
    options.augment = augment;
    options.augment.affine = true;
    return options;
}

Survey survey(const Dataset& dataset, const AugmentSettings& augment,
              const CacheOptions& cache_options = {}) {
    ImageCache cache(cache_options);
    Loader loader(dataset, cache, options_with(augment));
    Survey result;
    for (int round = 0; round < 6; ++round) {
        const BatchLease batch = loader.next();
        for (int i = 0; i < batch->images; ++i) result.add(batch->image(i), batch->truths_of(i));
    }
    return result;
}

}  // namespace

TEST_CASE("boxes stay tight around their pixels through zoom, mosaic and rotation") {
    const EllipseSet set(5, {300, 240}, {64, 40});
    const std::vector<AugmentSettings> cases{
        {.scale_jitter = 0.5F, .translate = 0.2F},
        {.scale_jitter = 0.5F, .translate = 0.1F, .mosaic_share = 1},
        {.flip_vertical = true,
         .rotate90 = true,
         .letter_box = true,
         .scale_jitter = 0.2F,
         .mosaic_share = 0.5F},
        {.rotate = 180},
        {.flip_vertical = true,
         .rotate90 = true,
         .letter_box = true,
         .scale_jitter = 0.2F,
         .mosaic_share = 1,
         .rotate = 45},
    };
    for (size_t i = 0; i < cases.size(); ++i) {
        INFO("case ", i);
        const Survey found = survey(set.dataset, cases[i]);
        CHECK(found.widths.size() > 50);
        CHECK(found.worst_edge < 1.5F);
        // Only an object that is mostly cut away may lose its box.
        CHECK(found.deepest_stray < 10);
    }
}

TEST_CASE("scale_jitter zooms within its range") {
    const EllipseSet set(2, {192, 128}, {40, 24});
    const auto [narrowest, widest] = std::ranges::minmax(survey(set.dataset, {.scale_jitter = 0.5F}).widths);
    CHECK(narrowest == doctest::Approx(10.5).epsilon(0.1));
    CHECK(widest == doctest::Approx(29).epsilon(0.07));
}

TEST_CASE("mosaic_share is the chance of a mosaic, until mosaic_off") {
    const BlockSet set(3);
    const LoaderOptions options = options_with({.mosaic_off = 0.5F, .mosaic_share = 0.7F});
    const SampleOrder order(set.dataset, options);
    Planner planner(set.dataset, order, options, [](size_t, size_t, Detail) {
        return SourceSizes{kSample, kSample};
    });
    int early = 0, late = 0;
    for (uint64_t place = 0; place < 1000; ++place) {
        early += planner.plan(place, kSample).tiles.size() > 1 ? 1 : 0;
        late += planner.plan(5000 + place, kSample).tiles.size() > 1 ? 1 : 0;
    }
    CHECK(early == doctest::Approx(700).epsilon(0.07));
    CHECK(late == 0);
}

TEST_CASE("a turned picture is painted as a plain bilinear sampler would") {
    Random random(2);
    for (const int channels : {1, 3}) {
        for (const Size size : {Size{17, 11}, Size{1, 9}}) {
            Image source(size, channels), target({24, 20}, channels), spare({24, 1}, channels);
            std::generate_n(source.mutable_view().pixels, source.bytes(),
                            [&] { return static_cast<uint8_t>(random.bits()); });
            fill_rectangle(target.mutable_view(), target.view().bounds(), {7, 7, 7});
            const Affine map = Affine::turn(2.1, {12, 10}).then(Affine::stretch(0.9, 0.7, {-4, -1}));
            paint_turned(source.view(), map, {}, spare.mutable_view(), target.mutable_view());

            double worst = 0;
            for (int at = 0; at < 24 * 20 * channels; ++at) {
                const int column = at / channels % 24, row = at / channels / 24;
                const Point p = map({column + 0.5, row + 0.5});
                const double x = p.x - 0.5, y = p.y - 0.5, left = std::floor(x), top = std::floor(y);
                const auto value = [&](double i, double j) -> double {
                    return source.view().at(
                        std::clamp(static_cast<int>(i), 0, size.width - 1),
                        std::clamp(static_cast<int>(j), 0, size.height - 1))[at % channels];
                };
                const auto along = [&](double j) {
                    return std::lerp(value(left, j), value(left + 1, j), x - left);
                };
                const bool inside = p.x >= 0 && p.x < size.width && p.y >= 0 && p.y < size.height;
                const double expected = inside ? std::lerp(along(top), along(top + 1), y - top) : 7;
                worst = std::max(worst, std::abs(target.view().pixels[at] - expected));
            }
            CHECK(worst < 3);
        }
    }
}

TEST_CASE("tiles show small objects at tile_scale, and most hold one") {
    const EllipseSet set(3, {960, 512}, {24, 16});
    for (const float scale : {1.F, 0.5F}) {
        const AugmentSettings augment{.tile = true, .tile_scale = scale};
        const Survey found = survey(set.dataset, augment);
        CHECK(found.worst_edge < 1.5F);
        CHECK(found.with_objects > 0.65 * found.samples);
        CHECK(found.with_objects < found.samples);
        CHECK(std::ranges::max(found.widths) == doctest::Approx(24 * scale).epsilon(0.01));
        CHECK(samples_per_image(set.dataset, augment, kSample) == doctest::Approx(80 * scale * scale));
    }
    const Survey turned = survey(set.dataset, {.scale_jitter = 0.25F, .rotate = 180, .tile = true});
    CHECK(turned.worst_edge < 1.5F);
    CHECK(turned.with_objects > 0.65 * turned.samples);
}

TEST_CASE("photos that do not fit the cache are decoded once for many tiles, which stay the same") {
    constexpr uint64_t kPhotoBytes = uint64_t{480} * 320 * 3, kBudget = 8 * kPhotoBytes + 100'000;
    const EllipseSet set(12, {480, 320}, {24, 16});
    LoaderOptions options = options_with({.scale_jitter = 0.25F, .tile = true});
    const std::vector<size_t> expected = fingerprints(set.dataset, {}, options, 30);
    options.threads = 1;
    for (const uint64_t budget : {kBudget, uint64_t{0}}) {
        ImageCache cache({.budget_bytes = budget});
        Loader loader(set.dataset, cache, options);
        CHECK(fingerprints(loader, 30) == expected);
        CHECK(cache.stats().hit_rate() > 0.8);
        // The photos in use have their part of the budget.
        CHECK(cache.stats().used_bytes <= budget - std::min(budget, 6 * kPhotoBytes));
    }
}

TEST_CASE("the whole recipe gives the same samples after a resume, on shards, and without a cache") {
    const BlockSet set(7, {300, 200});
    LoaderOptions options = options_with({.hue = 0.1F,
                                          .blur = 3,
                                          .gaussian_noise = 5,
                                          .mixup = true,
                                          .size_start = 0.3F,
                                          .rare_classes = 1,
                                          .scale_jitter = 0.6F,
                                          .mosaic_share = 0.5F});
    SUBCASE("upright") {}
    SUBCASE("turned") {
        options.augment.rotate = 30;
    }
    options.max_batches = 8;
    const std::vector<size_t> all = fingerprints(set.dataset, {}, options, 6);
    options.first_iteration = 4;
    CHECK(fingerprints(set.dataset, {.budget_bytes = 0}, options, 2) ==
          std::vector(all.begin() + 40, all.end()));
    options.shard_index = 1;
    options.shard_count = 2;
    CHECK(fingerprints(set.dataset, {}, options, 1) == std::vector(all.begin() + 50, all.end()));
}

TEST_CASE("rare classes are repeated by LVIS's rule, in every pass") {
    // Class 1 is in 1 of 50 images and class 2 in 8, so they want sqrt(0.32 * 50 / n) repeats: 4 and 1.41.
    const TempFolder folder;
    std::string list;
    for (int i = 0; i < 50; ++i) {
        folder.write(fmt::format("{}.ppm", i), "P6 1 1 255 abc");
        folder.write(fmt::format("{}.txt", i),
                     fmt::format("0 .5 .5 .5 .5\n{0} .3 .3 .2 .2\n{0} .7 .7 .2 .2", i == 0   ? 1
                                                                                    : i <= 8 ? 2
                                                                                             : 0));
        list += fmt::format("{}.ppm\n", i);
    }
    folder.write("list.txt", list);
    const SampleOrder order(load_list(folder), options_with({.rare_classes = 0.32F}));
    constexpr uint64_t kPass = 57, kPasses = 200;  // 4 + 8 * 1.41 + 41, rounded up
    std::vector<double> shown(50), drawn(50);
    Random random(1);
    for (uint64_t pass = 0; pass < kPasses; ++pass) {
        std::set<size_t> images;
        for (uint64_t i = 0; i < kPass; ++i) {
            ++shown[*images.insert(order.at(pass * kPass + i)).first];
            ++drawn[order.draw(random)];
        }
        REQUIRE(images.size() == 50);
    }
    CHECK(shown[0] / kPasses == doctest::Approx(4).epsilon(0.03));
    CHECK(shown[5] / kPasses == doctest::Approx(1.41).epsilon(0.06));
    CHECK(shown[30] / kPasses == doctest::Approx(1).epsilon(0.03));
    CHECK(drawn[0] / kPasses == doctest::Approx(4).epsilon(0.1));
}

TEST_CASE("an image that no form reduces is kept once") {
    const BlockSet set(1);
    ImageCache cache;
    FetchSpace space;
    for (const int side : {400, 200})
        REQUIRE(cache.fetch(set.dataset.image_file(0), cache.training_request({side, side}, 3), space));
    CHECK(cache.stats().used_bytes < 96 * 72 * 3 + 1000);
}
