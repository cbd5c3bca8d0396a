#pragma once

#include <deque>

#include "stoker/train/device_loader.h"
#include "stoker/train/replica_group.h"

namespace stoker {

/// A replica with its batches in flight. Each batch is held until the device has finished with it.
class Pipeline {
public:
    Pipeline(Backend& backend, const Model& model, const Parameters& parameters,
             const ReplicaOptions& options)
        : steps_ahead_(backend.info().steps_ahead), replica_(backend, model, parameters, options) {}

    /// Queues a step, and waits for the oldest if enough are in flight.
    void submit(BatchLease batch, const StepValues& values, const PaintedBatch& painted = {});
    /// Returns false if no step is in flight.
    bool collect();
    /// The steps that were collected since the last call.
    std::vector<FinishedStep> take_finished() { return std::exchange(finished_, {}); }

    void restore(const Parameters& parameters, const OptimizerState& optimizer);
    Replica& replica() { return replica_; }

private:
    struct HeldBatch {
        BatchLease batch;
        double waited_seconds;
    };

    int steps_ahead_;
    std::vector<FinishedStep> finished_;
    int32_t skipped_updates_ = 0, skips_in_a_row_ = 0;
    // In this order, the replica's end waits for the device before any batch is handed back.
    std::deque<HeldBatch> batches_;
    Replica replica_;
};

}  // namespace stoker
