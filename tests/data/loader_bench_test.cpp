#include "stoker/data/loader_bench.h"

#include "data/samples.h"

using namespace stoker;
using namespace stoker::test;

TEST_CASE("the bench tells cold from warm, and counts whole batches") {
    const BlockSet set(8);
    LoaderBench bench(set.dataset, {}, plain_options({64, 48}, 8), 0.02);
    CHECK(bench.first_pass().images == 8);
    CHECK(bench.cold(1).per_image.decode > 0);
    const LoaderMeasurement warm = bench.warm(3);
    CHECK((warm.threads == 3 && warm.hit_rate == 1 && warm.per_image.decode == 0 &&
           warm.per_image.augment > 0));
    CHECK((warm.images > 0 && warm.images % 8 == 0));
    CHECK(bench.paced(2, 800).images_per_second() <= 800);
}

TEST_CASE("a part of a set is measured with the same part of the cache") {
    const BlockSet set(40);
    LoaderBench bench(set.dataset, {.budget_bytes = 500'000}, plain_options({64, 48}, 10), 1e-9);
    REQUIRE(bench.dataset().size() == 10);
    CHECK(bench.dataset().written_path(9) == "block36.png");
    CHECK(bench.dataset().truths(9)[2].box.x == set.dataset.truths(36)[2].box.x);
    CHECK(bench.cache().stats().budget_bytes == 125'000);
    CHECK(bench.cache().stats().images == 5);
}

TEST_CASE("thread counts double up to the most") {
    CHECK(thread_counts_up_to(1) == std::vector{1});
    CHECK(thread_counts_up_to(6) == std::vector{1, 2, 4, 6});
}
