// A consumer that does nothing always waits, so each test only has to make one stage the largest.

#include "stoker/data/diagnosis.h"

#include "data/samples.h"
#include "stoker/base/stopwatch.h"

using namespace stoker;
using namespace stoker::test;

namespace {

Verdict verdict_of(const Dataset& dataset, const CacheOptions& cache_options, LoaderOptions options,
                   int warm_batches) {
    options.threads = 1;
    ImageCache cache(cache_options);
    Loader loader(dataset, cache, options);
    for (int i = 0; i < warm_batches; ++i) loader.next();
    Diagnosis diagnosis(0.1);
    Stopwatch watch;
    for (int i = 0; i < 5000; ++i) {
        loader.next();
        if (const auto verdict = diagnosis.observe(loader.stats(), watch.lap())) return *verdict;
    }
    FAIL("no verdict was given");
    return {};
}

/// Many names for one large photo, so that a first pass lasts.
Dataset many_photos(const BlockSet& set, int count) {
    std::string list;
    for (int i = 0; i < count; ++i) {
        const std::string name = fmt::format("copy{}", i);
        std::filesystem::create_hard_link(set.folder / "block0.jpg", set.folder / (name + ".jpg"));
        std::filesystem::create_hard_link(set.folder / "block0.txt", set.folder / (name + ".txt"));
        list += name + ".jpg\n";
    }
    set.folder.write("list.txt", list);
    return load_list(set.folder);
}

}  // namespace

TEST_CASE("warm images that are made large blame augmentation") {
    const BlockSet set(2);
    const Verdict verdict = verdict_of(set.dataset, {}, plain_options({400, 400}), 2);
    CHECK(verdict.cause == Bottleneck::augmentation);
    CHECK_CONTAINS(verdict.advice, usable_cores() > 1 ? "-loader_threads auto" : "More cores");
}

TEST_CASE("large photos blame decoding, or the cache if they will not fit") {
    const BlockSet set(1, {1600, 1200}, "jpg");
    const Dataset photos = many_photos(set, 1000);
    const LoaderOptions options = plain_options({32, 32}, 2);

    Verdict verdict = verdict_of(photos, {}, options, 0);
    CHECK(verdict.cause == Bottleneck::decoding);
    CHECK_CONTAINS(verdict.advice, "-cache_dir");

    verdict = verdict_of(photos, {.budget_bytes = 3'000'000}, options, 0);
    CHECK(verdict.cause == Bottleneck::small_cache);
    CHECK_CONTAINS(verdict.advice, "needs about 7");
    CHECK_CONTAINS(verdict.advice, "-cache_compress");

    verdict = verdict_of(photos, {.budget_bytes = 0}, options, 0);
    CHECK(verdict.cause == Bottleneck::small_cache);
    CHECK_CONTAINS(verdict.advice, "The cache is off");
}

TEST_CASE("a compressed cache can itself be the cause") {
    const BlockSet set(1, {800, 600}, "jpg");
    const Verdict verdict =
        verdict_of(set.dataset, {.compress = true, .decode_scale = 0}, plain_options({16, 16}), 1);
    CHECK(verdict.cause == Bottleneck::decoding);
    CHECK_CONTAINS(verdict.advice, "Drop -cache_compress");
}

TEST_CASE("the diagnosis passes over the first iteration and short waits, and speaks once") {
    Diagnosis diagnosis(5);
    LoaderStats stats;
    const auto advice_after = [&](int seconds, double waited_in_each) {
        int count = 0;
        for (int i = 0; i < seconds; ++i) {
            stats.waited_seconds += waited_in_each;
            count += static_cast<int>(diagnosis.observe(stats, 1).has_value());
        }
        return count;
    };
    CHECK(advice_after(1, 1) == 0);
    CHECK(advice_after(50, 0.09) == 0);
    CHECK(advice_after(50, 0.12) == 1);
}
