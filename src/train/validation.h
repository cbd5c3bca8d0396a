#pragma once

#include "train/job.h"

namespace stoker {

/// On the CPU, evaluation is in FP32 whatever the training's type.
PredictorOptions validation_options(const Backend& backend, DataType training_type);

/// The mAP checks of a run with -map: when they fall, what they print, and the best so far.
class Validation {
public:
    Validation(Backend& backend, const Job& job, const ValidationSet& set, ImageCache& cache,
               const TrainOptions& options);

    int next_iteration() const { return next_iteration_; }
    /// The time that the checks from here to `end` will take, going by the latest.
    double seconds_until(int end) const;
    /// The lines that Darknet prints above each iteration's.
    void print_status() const;

    /// After a resume, the mAP of this file is the one to beat.
    void recall_best(const Path& weights);

    /// Measures and prints. Returns whether the mAP is the best so far; false if a stop was asked for
    /// meanwhile.
    bool check(int iteration, const Parameters& parameters);

private:
    std::optional<MapResult> measure(const Parameters& parameters);
    void schedule_after(int iteration);

    const Job& job_;
    const ValidationSet& set_;
    ImageCache& cache_;
    EvaluationOptions options_;
    Predictor predictor_;
    int interval_;
    int next_iteration_ = 0;
    double latest_ = 0, best_ = 0, seconds_ = 0;
};

}  // namespace stoker
