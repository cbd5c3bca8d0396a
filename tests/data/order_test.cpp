#include "data/augment/order.h"

#include <set>

#include "stoker/data/input_size.h"
#include "support/support.h"

using namespace stoker;

TEST_CASE("each pass shows every image once, in an order of its own") {
    for (const uint64_t count : {1, 2, 7, 64, 65, 1000}) {
        std::set<std::vector<uint64_t>> orders;
        for (uint64_t pass = 0; pass < 4; ++pass) {
            std::vector<uint64_t> order(count);
            for (uint64_t i = 0; i < count; ++i) order[i] = image_at(pass / 2 * count + i, count, pass % 2);
            const std::set<uint64_t> seen(order.begin(), order.end());
            CHECK((seen.size() == count && *seen.rbegin() == count - 1));
            orders.insert(order);
        }
        if (count > 2) CHECK(orders.size() == 4);
    }
}

TEST_CASE("every pair of images is equally likely to open a pass") {
    std::array<int, 25> pairs{};
    for (uint64_t pass = 0; pass < 20000; ++pass)
        ++pairs[5 * image_at(5 * pass, 5, 1) + image_at(5 * pass + 1, 5, 1)];
    for (size_t pair = 0; pair < pairs.size(); ++pair) {
        if (pair % 6 != 0) CHECK(pairs[pair] == doctest::Approx(1000).epsilon(0.12));
    }
}

TEST_CASE("multi-scale sizes change every ten iterations, and start and end with the largest") {
    const SizeSchedule sizes{{416, 416}, {.random = 1.4F}, 3, 5000};
    CHECK(sizes.largest() == Size{608, 608});
    CHECK(std::abs(sizes.typical().width - 464) == 16);  // The mean area is that of 464 x 464.
    CHECK(sizes.at(9) == sizes.largest());
    CHECK(sizes.at(4910) == sizes.largest());
    std::set<int> widths;
    for (int64_t iteration = 0; iteration < 5000; ++iteration) {
        const Size size = sizes.at(iteration);
        REQUIRE((size == sizes.at(iteration / 10 * 10) && size.width == size.height));
        widths.insert(size.width);
    }
    CHECK(widths == std::set{320, 352, 384, 416, 448, 480, 512, 544, 576, 608});
    CHECK(SizeSchedule{{416, 256}}.at(55) == Size{416, 256});
}

TEST_CASE("the input grows in whole steps, keeps its aspect, and is whole from size_grown on") {
    const SizeSchedule sizes{{416, 256}, {.size_start = 0.5F, .size_grown = 0.6F}, 3, 1000};
    CHECK(sizes.at(0) == Size{224, 128});
    CHECK(sizes.at(99) == Size{224, 128});
    CHECK(sizes.at(100) == Size{256, 160});
    CHECK(sizes.at(599) == Size{384, 224});
    CHECK(sizes.at(600) == Size{416, 256});
    CHECK(sizes.largest() == Size{416, 256});
    CHECK(sizes.typical() == Size{416, 256});
}
