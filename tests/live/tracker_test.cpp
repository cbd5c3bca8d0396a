#include "stoker/live/tracker.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <random>
#include <set>

#include "live/assignment.h"
#include "live/box_filter.h"
#include "support/support.h"

namespace stoker::test {
namespace {

constexpr double kFrame = 1. / 30;
constexpr float kThreshold = 0.25F;

/// From 0 to 1, and the same with every standard library.
float uniform(std::mt19937& random) {
    return static_cast<float>(random() % 10'000) / 10'000;
}

/// By trying everything.
float greatest_sum(const std::vector<float>& gains, int rows, int columns, int row = 0, unsigned taken = 0) {
    if (row == rows) return 0;
    float best = greatest_sum(gains, rows, columns, row + 1, taken);
    for (int c = 0; c < columns; ++c) {
        if ((taken >> c & 1) == 0)
            best = std::max(best, gains[row * columns + c] +
                                      greatest_sum(gains, rows, columns, row + 1, taken | 1U << c));
    }
    return best;
}

/// An object that moves in a straight line.
struct Walker {
    Box start;
    float speed_x = 0, speed_y = 0;  ///< For each frame.
    int class_id = 0;

    Box at(int frame) const {
        return {start.x + speed_x * frame, start.y + speed_y * frame, start.w, start.h};
    }
};

/// The ids that each walker gets from a detector that is a little off and lists in no order. A score of 0 is
/// a miss.
template <typename Score>
std::vector<std::set<int>> ids_of(const std::vector<Walker>& walkers, const std::vector<int>& frames,
                                  Score score) {
    std::mt19937 random(frames.size());
    Tracker tracker(kThreshold);
    std::vector<std::set<int>> ids(walkers.size());
    for (const int frame : frames) {
        std::map<uint64_t, size_t> order;
        for (size_t i = 0; i < walkers.size(); ++i) {
            if (score(i, frame) > 0) order[random()] = i;
        }
        std::vector<Sighting> sightings;
        for (const auto& [key, i] : order) {
            Box box = walkers[i].at(frame);
            for (float* value : {&box.x, &box.w}) *value += (uniform(random) - 0.5F) * 0.06F * box.w;
            for (float* value : {&box.y, &box.h}) *value += (uniform(random) - 0.5F) * 0.06F * box.h;
            sightings.push_back({box, walkers[i].class_id, score(i, frame)});
        }
        const std::vector<int> given = tracker.update(sightings, frame * kFrame);
        size_t place = 0;
        for (const auto& [key, i] : order) ids[i].insert(given[place++]);
    }
    return ids;
}

std::vector<int> frames_until(int end, int step = 1) {
    std::vector<int> frames;
    for (int frame = 0; frame < end; frame += step) frames.push_back(frame);
    return frames;
}

bool each_keeps_its_own(const std::vector<std::set<int>>& ids) {
    std::set<int> all;
    for (const std::set<int>& own : ids) all.insert(own.begin(), own.end());
    return all.size() == ids.size() && !all.contains(0) &&
           std::ranges::all_of(ids, [](const std::set<int>& own) { return own.size() == 1; });
}

float always_sure(size_t /*walker*/, int /*frame*/) {
    return 0.9F;
}

TEST_CASE("the assignment is the best of all") {
    for (int round = 0; round < 490; ++round) {
        std::mt19937 random(round);
        const int rows = round % 7, columns = round / 7 % 7;
        std::vector<float> gains(static_cast<size_t>(rows) * columns);
        // Coarse ones make ties.
        for (float& gain : gains)
            gain = round % 2 == 0 ? uniform(random) - 0.3F : std::floor(4 * uniform(random)) - 1;
        const std::vector<int> chosen = best_assignment(gains, rows, columns);
        std::set<int> taken;
        float sum = 0;
        for (int row = 0; row < rows; ++row) {
            if (chosen[row] == kUnassigned) continue;
            REQUIRE(taken.insert(chosen[row]).second);
            REQUIRE(gains[row * columns + chosen[row]] > 0);
            sum += gains[row * columns + chosen[row]];
        }
        REQUIRE(sum == doctest::Approx(greatest_sum(gains, rows, columns)));
    }
}

TEST_CASE("the filter learns a speed, and one long step is as many short ones") {
    const Walker walker{{0.1F, 0.8F, 0.1F, 0.2F}, 0.01F, -0.005F};
    BoxFilter in_one(walker.at(0));
    for (int frame = 1; frame <= 30; ++frame) {
        in_one.predict(kFrame);
        in_one.correct(walker.at(frame));
    }
    BoxFilter in_many = in_one;
    in_one.predict(20 * kFrame);
    for (int i = 0; i < 20; ++i) in_many.predict(kFrame);
    CHECK(iou(in_one.box(), walker.at(50)) > 0.9);
    CHECK(in_one.distance2(walker.at(30)) == doctest::Approx(in_many.distance2(walker.at(30))));
}

TEST_CASE("ids last through a crossing in which one object hides the other") {
    const std::vector<Walker> pair{{{0.1F, 0.5F, 0.1F, 0.3F}, 0.008F}, {{0.9F, 0.5F, 0.1F, 0.3F}, -0.008F}};
    const auto score = [](size_t walker, int frame) {
        const int gap = std::abs(frame - 50);
        return walker == 0 || gap > 6 ? 0.9F : gap > 3 && frame < 50 ? 0.15F : 0.F;
    };
    for (const int step : {1, 2, 5}) CHECK(each_keeps_its_own(ids_of(pair, frames_until(100, step), score)));
}

TEST_CASE("a faint box continues a track, and starts none") {
    const std::vector<Walker> walkers{{{0.1F, 0.2F, 0.1F, 0.1F}, 0.004F}, {{0.5F, 0.8F, 0.1F, 0.1F}}};
    // For longer than a lost track is remembered.
    const auto ids = ids_of(walkers, frames_until(200), [](size_t walker, int frame) {
        return walker == 0 && (frame < 10 || frame > 190) ? 0.9F : 0.15F;
    });
    CHECK(ids == std::vector<std::set<int>>{{1}, {0}});
}

TEST_CASE("an object keeps its id behind a pillar, but not for ever") {
    const std::vector<Walker> walker{{{0.1F, 0.5F, 0.05F, 0.1F}, 0.005F}};
    for (const int hidden : {40, 90}) {
        const auto ids = ids_of(walker, frames_until(160), [&](size_t /*walker*/, int frame) {
            return frame > 40 && frame <= 40 + hidden ? 0.F : 0.9F;
        });
        CHECK(ids[0] == (hidden == 40 ? std::set{1} : std::set{1, 2}));
    }
}

TEST_CASE("ids last across dropped frames, where boxes move by more than their size") {
    // A queue, in which each comes to where the one ahead was, and one that is fast from the start.
    std::vector<Walker> walkers{{{0, 0.9F, 0.05F, 0.05F}, 0.008F}};
    for (int i = 0; i < 5; ++i) walkers.push_back({{0.08F * i, 0.3F, 0.05F, 0.1F}, 0.005F});
    CHECK(each_keeps_its_own(ids_of(walkers, {0, 2, 5, 6, 9, 25, 26, 42, 58, 60, 76, 77}, always_sure)));
    walkers.resize(1);
    CHECK(each_keeps_its_own(ids_of(walkers, frames_until(100, 10), always_sure)));
}

TEST_CASE("a class that wavers keeps the id, and objects of two classes in one place keep theirs") {
    Tracker tracker(kThreshold);
    for (int frame = 0; frame < 10; ++frame) {
        const Sighting sighting{{0.5F, 0.5F, 0.2F, 0.2F}, frame % 2, 0.9F};
        CHECK(tracker.update({&sighting, 1}, frame * kFrame) == std::vector{1});
    }
    const Box place{0.3F, 0.5F, 0.2F, 0.2F};
    CHECK(each_keeps_its_own(
        ids_of({{place, 0.004F, 0, 0}, {place, 0.004F, 0, 1}}, frames_until(60), always_sure)));
}

}  // namespace
}  // namespace stoker::test
