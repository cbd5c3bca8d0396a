#pragma once

#include <deque>

#include "stoker/data/loader.h"
#include "stoker/engine/replica.h"

namespace stoker {

struct PipelineOptions {
    DataType type = DataType::f32;
    uint64_t seed = 0;
    int finished_iterations = 0;
    int loader_threads = 0;  ///< 0 is automatic.
};

LoaderOptions loader_options(Backend& backend, const Model& model, const PipelineOptions& options);
ReplicaOptions replica_options(const Model& model, DataType type);

struct FinishedStep {
    StepResult result;
    Size size;
    double waited_seconds = 0;  ///< For its batch.

    int iteration() const { return result.values.iteration; }
};

/// A loader that feeds a replica. Each batch is held until the device has finished with it.
class Pipeline {
public:
    Pipeline(Backend& backend, const Model& model, const Parameters& parameters, const Dataset& dataset,
             ImageCache& cache, const PipelineOptions& options);

    /// The number of the last iteration that was queued.
    int submitted() const { return submitted_; }
    int in_flight() const { return replica_.in_flight(); }
    /// Whether a step must be collected before the next submit().
    bool full() const { return in_flight() > steps_ahead_; }

    /// Waits for the next batch and queues its iteration. The batch is valid until that is collected.
    const Batch& submit();
    FinishedStep collect();

    Replica& replica() { return replica_; }
    const Loader& loader() const { return loader_; }

private:
    NetSettings net_;
    PipelineOptions options_;
    int steps_ahead_;
    int submitted_;
    // In this order, the replica's end waits for the device before any batch is handed back.
    Loader loader_;
    std::deque<BatchLease> batches_;
    Replica replica_;
};

/// Images per second of the training step alone, at the cfg's size, on one made-up batch.
double time_compute(Backend& backend, const Model& model, DataType type, double seconds);

}  // namespace stoker
