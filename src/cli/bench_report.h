#pragma once

#include "cli/bench_profile.h"
#include "stoker/data/loader_bench.h"

namespace stoker {

/// Replicas in training, with the loader feeding them.
struct ScalingRow {
    int replicas = 1;
    LoaderMeasurement together;
};

struct ComputeBench {
    std::string device;
    double alone = 0;                 ///< Images a second, of one replica.
    std::vector<ScalingRow> scaling;  ///< By rising count, with the painter that a run would end up with.
    /// All replicas, with each painter.
    LoaderMeasurement on_host;
    std::optional<LoaderMeasurement> on_device;
    bool device_paints = false;

    int replicas() const { return scaling.back().replicas; }
    /// What all replicas could take, if nothing held them up.
    double demand() const { return alone * replicas(); }
    const LoaderMeasurement& together() const { return scaling.back().together; }
};

/// What `detector bench` measured, and what follows from it.
struct BenchReport {
    size_t images = 0, images_used = 0;
    Size input;
    int batch = 0, max_batches = 0;
    CacheStats cache;
    LoaderMeasurement first_pass, second_pass, paced;
    std::vector<LoaderMeasurement> cold, warm;   ///< By rising thread count.
    std::optional<LoaderMeasurement> on_device;  ///< Warm, with one GPU as the painter.
    std::optional<ComputeBench> compute;
    std::optional<BenchProfile> profile;
    double wanted_rate = 0;  ///< -target, or 0.

    const LoaderMeasurement& loader() const { return warm.back(); }
    /// The loader that a run would end up with.
    const LoaderMeasurement& chosen_loader() const {
        return on_device && compute && compute->device_paints ? *on_device : loader();
    }
    bool loader_is_limit() const {
        return compute && chosen_loader().images_per_second() < compute->demand();
    }
    /// The images a second to count the loader's cores for; 0 if there is no such figure.
    double target_rate() const { return wanted_rate > 0 || !compute ? wanted_rate : compute->demand(); }
    double loader_cores_needed() const;
    /// For all of max_batches, with a cold first pass and without mAP checks.
    double run_seconds(const LoaderMeasurement& together) const;
};

std::string format_bench_text(const BenchReport& report);
std::string format_bench_json(const BenchReport& report);

}  // namespace stoker
