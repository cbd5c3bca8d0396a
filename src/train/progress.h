#pragma once

#include "stoker/base/stopwatch.h"
#include "stoker/data/diagnosis.h"
#include "stoker/train/pipeline.h"
#include "train/validation.h"

namespace stoker {

/// Estimates the time to come from the wall clock. It works by pixel, so multi-scale training does not swing
/// it.
class TimeLeft {
public:
    TimeLeft(const SizeSchedule& sizes, int finished_iterations, int end);

    void add(double seconds, Size size);
    /// Nothing until an iteration after the first, which is slower than the rest, has been timed.
    std::optional<double> seconds(int iterations) const;

private:
    double mean_pixels_ = 0;
    double recent_seconds_ = 0, recent_pixels_ = 0;
    bool warm_ = false;
};

/// All that a run prints about its speed and its loss.
class Progress {
public:
    Progress(const Backend& backend, const Job& job, const TrainOptions& options, const SizeSchedule& sizes,
             int end);

    void print_start(size_t device_bytes, const LoaderStats& loader) const;
    void print_step(const FinishedStep& step, const LoaderStats& loader, const Validation* validation);
    /// Leaves the time since the last step, such as a mAP check's, out of the next one's.
    void skip_time() { clock_.lap(); }
    void print_end(const LoaderStats& loader) const;

private:
    void sample_utilisation();
    void print_head_figures(const StepResult& result) const;
    void print_speed(const LoaderStats& loader) const;

    const Backend& backend_;
    const Job& job_;
    const TrainOptions& options_;
    int end_;
    Stopwatch clock_;
    TimeLeft time_left_;
    Diagnosis diagnosis_;
    Size size_;
    /// The device's utilisation over the last few seconds of training, where it can tell.
    std::optional<float> busy_;
    double next_busy_sample_ = 0;
    /// The readings since the last `Speed:` line.
    float busy_sum_ = 0;
    int busy_samples_ = 0;
    float average_loss_ = 0;
    int steps_ = 0, skipped_updates_ = 0;
    double seconds_ = 0, waited_seconds_ = 0;
};

}  // namespace stoker
