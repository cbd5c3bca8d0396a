#pragma once

#include <cmath>

#include "stoker/base/random.h"
#include "stoker/monitor/monitor.h"
#include "support/support.h"

namespace stoker::test {

inline MonitorOptions options_in(const TempFolder& folder, int max_batches = 1000) {
    return {.name = "tiny",
            .chart_folder = folder.path(),
            .metrics_file = folder / "metrics.jsonl",
            .max_batches = max_batches};
}

/// A step of a run that learns. Its figures have few digits, so the metrics file holds them exactly.
inline StepRecord step_at(int iteration) {
    Random random(iteration);
    const float average = std::round(16 * (2 + 900.F / (iteration + 20))) / 16;
    return {.iteration = iteration,
            .images = 64LL * iteration,
            .loss = average + random.between(-8, 8) / 16.F,
            .average_loss = average,
            .images_per_second = 128,
            .data_seconds = 0.125,
            .compute_seconds = 0.375};
}

inline void run(Monitor& monitor, int first, int last) {
    for (int iteration = first; iteration <= last; ++iteration) {
        monitor.add(step_at(iteration));
        if (iteration % 100 == 0) monitor.add(ValidationRecord{iteration, iteration / 1000.0, 5});
    }
}

}  // namespace stoker::test
