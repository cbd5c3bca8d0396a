#include <algorithm>
#include <cmath>
#include <vector>

#include "stoker/base/random.h"
#include "stoker/eval/tile_claims.h"
#include "support/support.h"

namespace stoker::test {
namespace {

constexpr Size kPhoto{2000, 1500}, kInput{416, 416};

/// In pixels.
struct Thing {
    float left, top, right, bottom;
    int class_id = 0;

    Box box() const {
        return {(left + right) / 2 / kPhoto.width, (top + bottom) / 2 / kPhoto.height,
                (right - left) / kPhoto.width, (bottom - top) / kPhoto.height};
    }
};

Model two_classes() {
    Model model;
    model.classes = 2;
    return model;
}

Detections claims_of(const std::vector<std::pair<Thing, float>>& seen) {
    Detections found{.by_class = std::vector<std::vector<Detection>>(2)};
    for (const auto& [thing, score] : seen) {
        found.by_class[thing.class_id].push_back({static_cast<int>(found.boxes.size()), score});
        found.boxes.push_back(thing.box());
    }
    return found;
}

/// A stand-in for a network: it is sure of every part that a tile shows, however small, and is off by a pixel
/// or two. In the whole picture it is ten times as far off, and sees only what is larger than `least_side`.
TileClaims look_at(const std::vector<Thing>& things, float least_side, Random& random) {
    const TileGrid grid(kPhoto, kInput);
    TileClaims claims(grid);
    for (int view = 0; view <= grid.count(); ++view) {
        const bool is_whole = view == grid.count();
        const Rect tile = is_whole ? Rect{0, 0, kPhoto.width, kPhoto.height} : grid.tile(view);
        const auto noise = [&] { return random.uniform(-1.5F, 1.5F) * (is_whole ? 10 : 1); };
        std::vector<std::pair<Thing, float>> seen;
        for (const Thing& thing : things) {
            const Thing part{std::max<float>(thing.left, tile.x), std::max<float>(thing.top, tile.y),
                             std::min<float>(thing.right, tile.x + tile.width),
                             std::min<float>(thing.bottom, tile.y + tile.height)};
            if (std::min(part.right - part.left, part.bottom - part.top) < (is_whole ? least_side : 4))
                continue;
            const Thing guess{part.left + noise(), part.top + noise(), part.right + noise(),
                              part.bottom + noise(), thing.class_id};
            seen.emplace_back(guess, random.uniform(0.4F, 1));
        }
        claims.add(claims_of(seen));
    }
    return claims;
}

void check_each_is_found_once(const Detections& found, const std::vector<Thing>& things) {
    CHECK(found.by_class[0].size() + found.by_class[1].size() == things.size());
    const auto is_found = [&](const Thing& thing) {
        return std::ranges::any_of(found.by_class[thing.class_id], [&](const Detection& detection) {
            return iou(found.boxes[detection.box], thing.box()) > 0.7F;
        });
    };
    CHECK(std::ranges::count_if(things, is_found) == std::ssize(things));
}

/// They do not overlap.
std::vector<Thing> scatter(int count, float least_side, float most_side, Random& random) {
    std::vector<Thing> things;
    for (int attempt = 0; attempt < count; ++attempt) {
        const auto side = [&] { return least_side * std::pow(most_side / least_side, random.uniform()); };
        const float width = side(), height = side();
        const float left = random.uniform(0, kPhoto.width - width),
                    top = random.uniform(0, kPhoto.height - height);
        const Thing thing{left, top, left + width, top + height, random.coin() ? 1 : 0};
        if (std::ranges::none_of(things,
                                 [&](const Thing& other) { return iou(other.box(), thing.box()) > 0; }))
            things.push_back(thing);
    }
    return things;
}

TEST_CASE("tiles cover a picture from edge to edge, and overlap") {
    for (const int side : {1, 415, 416, 417, 749, 750, 4000}) {
        CAPTURE(side);
        const TileAxis axis(side, 416, 1);
        CHECK(axis.starts.front() == 0);
        CHECK(axis.starts.back() + axis.tile == side);
        for (int i = 1; i < axis.count(); ++i) CHECK(axis.starts[i - 1] + 416 - axis.starts[i] >= 83);
    }
    CHECK(TileAxis(749, 416, 1).count() == 2);
    CHECK(TileGrid({4000, 3000}, kInput).count() == 12 * 9);
    CHECK(TileAxis(1000, 416, 2).tile == 208);
}

TEST_CASE("objects of any size are found once across the seams, with or without the whole picture") {
    Random random(3);
    for (int scene = 0; scene < 30; ++scene) {
        CAPTURE(scene);
        const std::vector<Thing> things =
            scene < 3 ? scatter(600, 20, 40, random) : scatter(60, 25, 1000, random);
        const float least_side = scene % 2 == 0 ? 200 : INFINITY;
        check_each_is_found_once(look_at(things, least_side, random).merge(two_classes(), {0.25F}), things);
    }
}

TEST_CASE("long objects side by side stay apart, and so does a small one in front of a large one") {
    Random random(4);
    std::vector<Thing> things{{100, 900, 1500, 1400}, {700, 1000, 760, 1060}, {1010, 1100, 1060, 1150}};
    for (int row = 0; row < 8; ++row) things.push_back({50, 100.F + 60 * row, 1900, 170.F + 60 * row});
    check_each_is_found_once(look_at(things, INFINITY, random).merge(two_classes(), {0.25F}), things);
}

TEST_CASE("a faint box neither swallows nor stretches a sure one, but a piece below the threshold counts") {
    // Two tiles, which share the columns from 333 to 416.
    const auto merge = [](float second_score, const std::vector<std::pair<Thing, float>>& whole) {
        TileClaims claims(TileGrid({749, 416}, kInput));
        const auto in_picture = [](Detections found) {
            for (Box& box : found.boxes) {
                const float across = kPhoto.width / 749.F, down = kPhoto.height / 416.F;
                box = {box.x * across, box.y * down, box.w * across, box.h * down};
            }
            return found;
        };
        claims.add(in_picture(claims_of({{Thing{100, 100, 416, 200}, 0.7F}})));
        claims.add(in_picture(claims_of({{Thing{333, 100, 700, 200}, second_score}})));
        claims.add(in_picture(claims_of(whole)));
        const Detections found = claims.merge(two_classes(), {second_score > 0.1F ? 0.25F : 0.005F});
        const Detection best = found.by_class[0].at(0);
        CHECK(best.score == 0.7F);
        return std::lround(found.boxes[best.box].right() * 749);
    };
    CHECK(merge(0.2F, {}) == 700);
    CHECK(merge(0.02F, {}) == 416);
    CHECK(merge(0.02F, {{Thing{0, 0, 740, 400}, 0.02F}}) == 416);
    CHECK(merge(0.02F, {{Thing{90, 95, 650, 205}, 0.3F}}) == 650);
}

}  // namespace
}  // namespace stoker::test
