#pragma once

#include <algorithm>
#include <cmath>

#include "stoker/data/loader.h"

namespace stoker {

/// How many threads a loader should run. Left to itself it takes one for each core, and more while they
/// wait for the disk.
///
/// That also suits a trainer on the same cores: its threads meet at barriers, so loading on all cores at
/// once delays a step least. Threads that find the ring full sleep.
class ThreadCount {
public:
    static constexpr int kMostForReads = 32;

    explicit ThreadCount(const LoaderOptions& options)
        : automatic_(options.threads <= 0), least_(automatic_ ? share_of_cores(options) : options.threads) {}

    void observe(const StageSeconds& sample) {
        constexpr double kMemory = 0.95;
        reading_ = kMemory * reading_ + sample.read;
        working_ = kMemory * working_ + (sample.total() - sample.read);
    }

    int wanted() const {
        if (!automatic_ || working_ <= 0) return least_;
        const double for_reads = std::min<double>(least_ * reading_ / working_, kMostForReads);
        return least_ + (2 * reading_ > working_ ? static_cast<int>(std::ceil(for_reads)) : 0);
    }

private:
    static int share_of_cores(const LoaderOptions& options) {
        const int cores = options.cores > 0 ? options.cores : usable_cores();
        const bool feeds_gpu = options.held_batches > 1;  // Its launching thread should not queue for a core.
        return feeds_gpu && cores > 4 * options.local_shards ? cores - options.local_shards : cores;
    }

    bool automatic_;
    int least_;
    double reading_ = 0, working_ = 0;
};

}  // namespace stoker
