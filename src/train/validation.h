#pragma once

#include "train/job.h"

namespace stoker {

/// On the CPU, evaluation is in FP32 whatever the training's type.
PredictorOptions validation_options(const Backend& backend, DataType training_type);

/// The mAP checks of a run with -map: when they fall, what they print, and the best so far.
/// The replicas share the images out between them.
class Validation {
public:
    /// It keeps `run.map` up to date.
    Validation(const Machines& machines, ReplicaGroup& group, const Job& job, const ValidationSet& set,
               ImageCache& cache, const TrainOptions& options, RunState& run);

    bool is_due(int iteration) const { return iteration >= state_.next_iteration; }
    void schedule_after(int iteration);
    /// The time that the checks from here to `end` will take, going by the latest.
    double seconds_until(int end) const;
    int interval() const { return interval_; }
    /// The size of the validation set, in training batches of the same cost.
    double batches() const { return batches_; }
    /// Of the latest check; 0 before the first.
    double seconds() const { return seconds_; }
    /// After max_batches and burn_in have changed. The run's last check is at its end.
    void reschedule();
    /// The lines that Darknet prints above each iteration's.
    std::string status() const;

    /// The mAP of an earlier `_best` file is the one to beat.
    void recall_best();

    struct Outcome {
        MapResult result;
        bool is_best = false;
    };
    /// Measures and prints. Nothing if a stop was asked for meanwhile.
    std::optional<Outcome> check(int iteration, const Parameters& parameters);

private:
    std::optional<MapResult> measure(const Parameters& parameters, bool may_stop);
    std::string measure_share(int replica, const Parameters& parameters, bool may_stop);
    Parameters read_best();

    Machines machines_;
    ReplicaGroup& group_;
    const Job& job_;
    const ValidationSet& set_;
    ImageCache& cache_;
    StopToken stop_;
    EvaluationOptions options_;
    std::vector<std::unique_ptr<Predictor>> predictors_;
    MapState& state_;
    int interval_;
    double batches_;
    /// Where the next check would fall, were it not for burn_in and the end.
    int64_t due_ = 0;
    double seconds_ = 0;
};

}  // namespace stoker
