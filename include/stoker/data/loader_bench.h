#pragma once

#include <functional>
#include <vector>

#include "stoker/data/diagnosis.h"

namespace stoker {

/// One timed stretch of loading.
struct LoaderMeasurement {
    int threads = 0;
    double seconds = 0;
    uint64_t images = 0;
    StageSeconds per_image;
    double hit_rate = 0;
    double waited_share = 0;  ///< Of the consumer's time.
    Verdict verdict;          ///< What took most of the loader's time.

    double images_per_second() const { return seconds > 0 ? static_cast<double>(images) / seconds : 0; }
};

/// The measurements of `darknet detector bench`. Making one fills its cache, which is the first pass.
///
/// A set whose first pass would be long is measured on a part of its images, with the same part of the
/// cache's budget, so that the hit rate is that of the whole.
class LoaderBench {
public:
    /// Each measurement lasts about `seconds`, and the first pass at most ten times that.
    LoaderBench(const Dataset& dataset, const CacheOptions& cache, LoaderOptions options, double seconds);

    /// The images that are measured, and their warm cache.
    const Dataset& dataset() const { return dataset_; }
    ImageCache& cache() { return *cache_; }

    const LoaderMeasurement& first_pass() const { return first_pass_; }
    /// A whole pass, so that its hit rate is not a matter of chance.
    LoaderMeasurement second_pass();

    /// With an empty cache and no cache folder. `threads` 0 is automatic.
    LoaderMeasurement cold(int threads) const;
    LoaderMeasurement warm(int threads);

    /// Warm, with a consumer that sleeps as it would for a GPU that takes this many images a second.
    LoaderMeasurement paced(int threads, double images_per_second);

private:
    LoaderMeasurement run_pass(const Dataset& dataset, ImageCache& cache, int threads, int pass,
                               double most_seconds) const;

    LoaderOptions options_;
    CacheOptions cache_options_;
    double seconds_;
    Dataset dataset_;
    std::unique_ptr<ImageCache> cache_;
    LoaderMeasurement first_pass_;
};

/// Times whole calls of `iterate`, each of which takes one batch from `loader`. The first `settling` calls
/// are left out.
LoaderMeasurement measure_consumer(const Loader& loader, int batch_images,
                                   const std::function<void()>& iterate, size_t settling, double seconds);

/// 1, 2, 4 and so on, ending with `most`.
std::vector<int> thread_counts_up_to(int most);

}  // namespace stoker
