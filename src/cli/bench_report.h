#pragma once

#include "stoker/data/loader_bench.h"

namespace stoker {

struct ComputeBench {
    std::string device;
    double alone = 0;  ///< Images a second.
    LoaderMeasurement together;
};

/// What `detector bench` measured, and what follows from it.
struct BenchReport {
    size_t images = 0, images_used = 0;
    Size input;
    int batch = 0, max_batches = 0;
    CacheStats cache;
    LoaderMeasurement first_pass, second_pass, paced;
    std::vector<LoaderMeasurement> cold, warm;  ///< By rising thread count.
    std::optional<ComputeBench> compute;
    double wanted_rate = 0;  ///< -target, or 0.

    const LoaderMeasurement& loader() const { return warm.back(); }
    bool loader_is_limit() const { return compute && loader().images_per_second() < compute->alone; }
    /// The images a second to count the loader's cores for; 0 if there is no such figure.
    double target_rate() const { return wanted_rate > 0 || !compute ? wanted_rate : compute->alone; }
    double loader_cores_needed() const;
    /// For all of max_batches, with a cold first pass and without mAP checks.
    double run_seconds() const;
};

std::string format_bench_text(const BenchReport& report);
std::string format_bench_json(const BenchReport& report);

}  // namespace stoker
