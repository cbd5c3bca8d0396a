#pragma once

#include "stoker/base/progress_bar.h"
#include "stoker/data/diagnosis.h"
#include "stoker/monitor/monitor.h"
#include "train/run_cost.h"
#include "train/validation.h"

namespace stoker {

/// Estimates the time to come from the wall clock. It works by pixel, so multi-scale training does not swing
/// it.
class TimeLeft {
public:
    TimeLeft(const SizeSchedule& sizes, int finished_iterations, int end);

    void add(double seconds, Size size);
    /// Nothing until an iteration after the first, which is slower than the rest, has been timed.
    std::optional<double> seconds(double iterations) const;

private:
    double mean_pixels_ = 0;
    double recent_seconds_ = 0, recent_pixels_ = 0;
    bool warm_ = false;
};

/// All that a run shows of its speed and its loss. Every process must make the same calls.
class Progress {
public:
    /// `monitor` may be null. `run` must outlive it.
    Progress(const Machines& machines, const ReplicaGroup& group, const Job& job, const TrainOptions& options,
             const RunState& run, int end, size_t device_bytes, Monitor* monitor);

    void print_start() const;
    /// Shares the time since the last call out among the steps that have finished in it.
    void time_steps(size_t steps);
    void print_step(const FinishedStep& step, const RunState& run, const Validation* validation);
    /// Leaves the time since the last step, such as a mAP check's, out of the next one's.
    void skip_time() { clock_.lap(); }
    void set_end(int end);
    void print_end();

private:
    void print_recipe() const;
    void record(const FinishedStep& step, float average_loss) const;
    void print_status(std::string lines);
    void sample_utilisation();
    void print_head_figures(const FinishedStep& step) const;
    void print_speed();
    void print_replicas(bool always);

    Machines machines_;
    const ReplicaGroup& group_;
    const Job& job_;
    const TrainOptions& options_;
    RunSchedule schedule_;
    int first_, end_;
    size_t device_bytes_;
    Monitor* monitor_;
    ProgressBar bar_;
    Stopwatch clock_;
    double step_seconds_ = 0, step_averaging_seconds_ = 0, averaging_seconds_ = 0;
    RunCost cost_;
    TimeLeft time_left_;
    Diagnosis diagnosis_;
    bool straggler_named_ = false;
    Size size_;
    bool backbone_frozen_ = false;
    std::string status_;
    /// The device's utilisation over the last few seconds of training, where it can tell.
    std::optional<float> busy_;
    double next_busy_sample_ = 0;
    /// The readings since the last `Speed:` line.
    float busy_sum_ = 0;
    int busy_samples_ = 0;
    int steps_ = 0, skipped_updates_ = 0;
    double seconds_ = 0, waited_seconds_ = 0;
};

}  // namespace stoker
