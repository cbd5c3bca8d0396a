#include "stoker/data/loader.h"

#include <algorithm>
#include <deque>
#include <set>

#include "data/samples.h"

using namespace stoker;
using namespace stoker::test;

TEST_CASE("batches are the same for any thread count and any lossless cache") {
    const BlockSet set(9, {200, 150}, "jpg");
    LoaderOptions options = varied_options();
    options.threads = 1;
    const auto expected = fingerprints(set.dataset, {.budget_bytes = 0}, options, 24);
    CHECK(std::set(expected.begin(), expected.end()).size() == expected.size());

    const Path folder = set.folder / "cache";
    int threads = 0;
    for (const CacheOptions& cache : {CacheOptions{},
                                      {.budget_bytes = 40'000},
                                      {.budget_bytes = 0, .folder = folder},
                                      {.grow_on_demand = true, .folder = folder}}) {
        options.threads = std::exchange(threads, threads + 3);
        CHECK(fingerprints(set.dataset, cache, options, 24) == expected);
    }
    options.seed = 12;
    CHECK(fingerprints(set.dataset, {}, options, 24) != expected);
}

TEST_CASE("a resumed run sees what the whole run would have seen") {
    const BlockSet set(5);
    LoaderOptions options = varied_options();
    const auto whole = fingerprints(set.dataset, {}, options, 25);
    options.first_iteration = 17;
    CHECK(fingerprints(set.dataset, {}, options, 8) == std::vector(whole.end() - 32, whole.end()));
}

TEST_CASE("mosaic_off makes the end of the run that of a cfg without mosaic") {
    const BlockSet set(5);
    LoaderOptions options = plain_options();
    options.max_batches = 20;
    const auto plain = fingerprints(set.dataset, {}, options, 20);
    options.augment.mosaic = true;
    auto expected = fingerprints(set.dataset, {}, options, 20);
    constexpr ptrdiff_t kLastSamples = 20;
    REQUIRE_FALSE(std::equal(plain.end() - kLastSamples, plain.end(), expected.end() - kLastSamples));
    std::copy(plain.end() - kLastSamples, plain.end(), expected.end() - kLastSamples);
    options.augment.mosaic_off = 0.25F;
    CHECK(fingerprints(set.dataset, {}, options, 20) == expected);
}

TEST_CASE("shards divide each pass among them") {
    const BlockSet set(12);
    LoaderOptions options = plain_options({32, 32}, 2);
    options.shard_count = 3;
    std::set<size_t> seen;
    for (options.shard_index = 0; options.shard_index < 3; ++options.shard_index) {
        for (const size_t sample : fingerprints(set.dataset, {}, options, 2)) seen.insert(sample);
    }
    CHECK(seen.size() == 12);
}

TEST_CASE("one loader feeds several shards with the images of a single run, and none waits for another") {
    const BlockSet set(12);
    LoaderOptions options = plain_options({32, 32}, 2);
    options.first_iteration = 5;
    constexpr size_t kSteps = 40;  // more than the ring holds
    const std::vector<size_t> single = fingerprints(set.dataset, {}, options, 4 * kSteps);
    options.shard_count = 4;
    options.shard_index = options.local_shards = 2;
    ImageCache cache;
    Loader loader(set.dataset, cache, options);
    for (const int shard : {1, 0}) {
        const std::vector<size_t> found = fingerprints(loader, kSteps, shard);
        for (size_t i = 0; i < found.size(); ++i)
            CHECK(found[i] == single[(i / 2 * 4 + 2 + shard) * 2 + i % 2]);
    }
}

TEST_CASE("held batches stay untouched, in the caller's memory, while sizes change") {
    const BlockSet set(5);
    LoaderOptions options = varied_options();
    options.batch_images = 16;
    options.held_batches = 3;
    std::span<const uint8_t> memory;
    options.allocate = [&](size_t bytes) {
        Buffer buffer = allocate_host_buffer(bytes);
        memory = {buffer.data<uint8_t>(), bytes};
        return buffer;
    };
    ImageCache cache;
    Loader loader(set.dataset, cache, options);
    CHECK(memory.size() == Loader::ring_bytes(options));

    std::deque<std::pair<BatchLease, std::vector<uint8_t>>> held;
    for (int64_t iteration = 0; iteration < 40; ++iteration) {
        BatchLease batch = loader.next();
        CHECK(batch->iteration == iteration);
        CHECK(Size{batch->width, batch->height} == options.sizes().at(iteration));
        CHECK(batch->pixels >= memory.data());
        CHECK(static_cast<const void*>(batch->truth_counts + 16) <= memory.data() + memory.size());
        std::vector<uint8_t> copy(batch->pixels, batch->pixels + 16 * batch->image_bytes());
        held.emplace_back(std::move(batch), std::move(copy));
        if (held.size() < 3) continue;
        CHECK_THROWS_AS(loader.next(), std::logic_error);
        CHECK(std::equal(held[0].second.begin(), held[0].second.end(), held[0].first->pixels));
        held.pop_front();
    }
}

TEST_CASE("an image that cannot be decoded is replaced, the same way in every run") {
    const BlockSet set(4);
    set.folder.write("block2.png", "not an image");
    LoaderOptions options = plain_options();
    const auto samples = fingerprints(set.dataset, {}, options, 10);
    CHECK(std::set(samples.begin(), samples.end()).size() <= 3UL * 6);  // Three boxes come in six orders.
    options.threads = 5;
    CHECK(fingerprints(set.dataset, {.budget_bytes = 0}, options, 10) == samples);
}

TEST_CASE("a set with no image that can be decoded is an error, not a hang") {
    const BlockSet set(2);
    set.folder.write("block0.png", "");
    std::filesystem::remove(set.folder / "block1.png");
    CHECK_CONTAINS(error_of([&] { fingerprints(set.dataset, {}, plain_options(), 1); }), "cannot be loaded");
}

TEST_CASE("only one or three channels can be loaded") {
    LoaderOptions options = plain_options();
    options.channels = 4;
    CHECK_CONTAINS(error_of([&] { Loader::ring_bytes(options); }), "channels=4");
}
