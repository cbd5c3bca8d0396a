#include "stoker/data/loader_bench.h"

#include <algorithm>
#include <cmath>
#include <deque>
#include <thread>

#include "data/batch_ring.h"
#include "stoker/base/stopwatch.h"

namespace stoker {
namespace {

constexpr double kFirstPassShare = 10;

LoaderMeasurement between(const LoaderStats& before, const LoaderStats& after, double seconds,
                          uint64_t images) {
    const StageSeconds spent = after.seconds - before.seconds;
    const auto samples = static_cast<double>(std::max<uint64_t>(1, after.samples - before.samples));
    const CacheStats lookups{.hits = after.cache.hits - before.cache.hits,
                             .misses = after.cache.misses - before.cache.misses};
    return {.threads = after.threads,
            .seconds = seconds,
            .images = images,
            .per_image = {spent.read / samples, spent.decode / samples, spent.unpack / samples,
                          spent.augment / samples},
            .hit_rate = lookups.hit_rate(),
            .waited_share = (after.waited_seconds - before.waited_seconds) / seconds,
            .verdict = judge_loader(before, after)};
}

}  // namespace

LoaderBench::LoaderBench(const Dataset& dataset, const CacheOptions& cache, LoaderOptions options,
                         double seconds)
    : options_(std::move(options)), cache_options_(cache), seconds_(seconds) {
    // The order of the first pass would favour the images that the cache took in.
    options_.first_iteration = static_cast<int64_t>(dataset.size());
    cache_options_.grow_on_demand = false;
    cache_options_.folder.clear();

    ImageCache probe(cache_options_);
    const double rate = run_pass(dataset, probe, options_.threads, 0, seconds / 2).images_per_second();
    dataset_ = dataset.subset(
        std::max<size_t>(options_.batch_images, static_cast<size_t>(rate * seconds * kFirstPassShare)));

    CacheOptions scaled = cache;
    scaled.budget_bytes = probe.stats().budget_bytes;
    if (dataset_.size() < dataset.size())
        scaled.budget_bytes = *scaled.budget_bytes / dataset.size() * dataset_.size();
    cache_ = std::make_unique<ImageCache>(scaled);
    first_pass_ = run_pass(dataset_, *cache_, options_.threads, 0, HUGE_VAL);
}

// Batches of one image end the measurement exactly where the pass ends.
LoaderMeasurement LoaderBench::run_pass(const Dataset& dataset, ImageCache& cache, int threads, int pass,
                                        double most_seconds) const {
    LoaderOptions options = options_;
    options.threads = threads;
    options.batch_images = 1;
    options.first_iteration = pass * static_cast<int64_t>(dataset.size());
    options.allocate = allocate_host_buffer;
    const LoaderStats before{.cache = cache.stats()};
    const Stopwatch watch;
    Loader loader(dataset, cache, options);
    uint64_t images = 0;
    do {
        loader.next();
    } while (++images < dataset.size() && watch.seconds() < most_seconds);
    return between(before, loader.stats(), watch.seconds(), images);
}

LoaderMeasurement LoaderBench::second_pass() {
    return run_pass(dataset_, *cache_, options_.threads, 1, HUGE_VAL);
}

LoaderMeasurement LoaderBench::cold(int threads) const {
    ImageCache cache(cache_options_);
    return run_pass(dataset_, cache, threads, 0, seconds_);
}

LoaderMeasurement LoaderBench::warm(int threads) {
    LoaderOptions options = options_;
    options.threads = threads;
    Loader loader(dataset_, *cache_, options);
    // One turn of the ring touches its memory for the first time.
    return measure_consumer(
        loader, options.batch_images, [&] { loader.next(); }, BatchRing::slots_for(options), seconds_);
}

LoaderMeasurement LoaderBench::paced(int threads, double images_per_second) {
    constexpr size_t kHeldByGpu = 3;
    LoaderOptions options = options_;
    options.threads = threads;
    options.held_batches = kHeldByGpu;
    Loader loader(dataset_, *cache_, options);
    std::deque<BatchLease> held;
    const auto iterate = [&] {
        held.push_back(loader.next());
        if (held.size() < kHeldByGpu) return;
        std::this_thread::sleep_for(std::chrono::duration<double>(options.batch_images / images_per_second));
        held.pop_front();
    };
    return measure_consumer(loader, options.batch_images, iterate, BatchRing::slots_for(options),
                            2 * seconds_);
}

LoaderMeasurement measure_consumer(const Loader& loader, int batch_images,
                                   const std::function<void()>& iterate, size_t settling, double seconds) {
    for (size_t i = 0; i < settling; ++i) iterate();
    const LoaderStats before = loader.stats();
    const Stopwatch watch;
    uint64_t images = 0;
    do {
        iterate();
        images += batch_images;
    } while (watch.seconds() < seconds);
    return between(before, loader.stats(), watch.seconds(), images);
}

std::vector<int> thread_counts_up_to(int most) {
    std::vector<int> counts;
    for (int count = 1; count < most; count *= 2) counts.push_back(count);
    counts.push_back(most);
    return counts;
}

}  // namespace stoker
