#include "stoker/train/trainer.h"

#include "stoker/base/console.h"
#include "stoker/base/float_environment.h"
#include "stoker/base/outputs.h"
#include "stoker/base/path_finder.h"
#include "stoker/data/show_images.h"
#include "stoker/engine/first_use.h"
#include "stoker/train/memory_fit.h"
#include "train/checkpointer.h"
#include "train/patience.h"
#include "train/progress.h"
#include "train/run_length.h"
#include "train/start.h"

namespace stoker {
namespace {

/// -show_imgs saves the samples of this many steps.
constexpr int kShownSteps = 2;

CacheOptions cache_options(const Machines& machines, const Job& job, const TrainOptions& options,
                           size_t device_bytes) {
    const bool on_host = machines.backends[0]->info().is_host;
    const size_t replica_bytes = (on_host ? device_bytes : 0) + checkpoint_memory(job.model);
    const uint64_t others = available_memory() - available_memory() / machines.ranks.local_size();
    CacheOptions cache = options.cache;
    // Four pictures for a sample, or a whole photo for a few, are never decoded for next to nothing.
    const AugmentSettings& augment = job.model.net.augment;
    cache.grow_on_demand = on_host && augment.mosaic_share == 0 && !augment.tile;
    cache.reserved_bytes =
        others + machines.local_replicas() * replica_bytes +
        Loader::ring_bytes(loader_options(machines, job.model, {.loader_threads = options.loader_threads}));
    return cache;
}

std::unique_ptr<Monitor> start_monitor(Ranks& ranks, const Job& job, const TrainOptions& options,
                                       const RunState& run) {
    const Path& folder = options.output_folder;
    const MonitorOptions shown{.name = job.checkpoints.base,
                               .chart_folder = folder,
                               .metrics_file = folder.empty() ? Path() : file_in(folder, "metrics.jsonl"),
                               .max_batches = job.checkpoints.max_batches,
                               .max_chart_loss = job.model.net.max_chart_loss,
                               .iou_thresh = options.map_options.iou_thresh,
                               .port = options.chart_port,
                               .bind = options.chart_address};
    std::unique_ptr<Monitor> monitor;
    ranks.together([&] {
        if (ranks.leads()) monitor = std::make_unique<Monitor>(shown, run.iteration, run.history);
    });
    return monitor;
}

/// The loop. All ranks run it alike and see the same figures, so they decide alike; only rank 0 is heard.
class Trainer {
public:
    Trainer(const Machines& machines, Job& job, const TrainOptions& options, Start start, size_t device_bytes,
            Stopwatch clock)
        : ranks_(machines.ranks),
          job_(job),
          options_(options),
          run_(start.run),
          length_(job, options, run_, clock),
          monitor_(start_monitor(ranks_, job, options, run_)),
          writer_(job.model, job.checkpoints, start.continues_last),
          cache_(cache_options(machines, job, options, device_bytes)),
          group_(machines, job.model, start.parameters, job.images, cache_,
                 {options.type, run_.schedule.seed, run_.iteration, options.loader_threads, options.sync,
                  options.stop, [this] { writer_.wait(); }, options.loader_device, options.device_cache_bytes,
                  device_bytes}),
          guard_(options.type),
          checkpointer_(ranks_, job.model, group_, writer_, guard_, [this] { return current_state(); }),
          progress_(machines, group_, job, options, run_, length_.end(), device_bytes, monitor_.get()) {
        take_up(std::move(start));
        progress_.print_start();
        if (!job.validation) return;
        validation_ =
            std::make_unique<Validation>(machines, group_, job, *job.validation, cache_, options, run_);
        validation_->recall_best();
        if (!validation_->is_due(run_.iteration)) return;
        checkpointer_.queue({});  // the run was stopped before this check
        validate(checkpointer_.save_queued());
    }

    ~Trainer() {
        if (std::uncaught_exceptions() > 0) group_.abort();  // before the validation frees its memory
    }

    TrainResult run() {
        progress_.skip_time();
        while (group_.submitted() < length_.end() && !stopping_) {
            try {
                fit_to_time();
                is_out_of_patience(run_.map, options_.patience) ? end_early() : run_round();
            } catch (const Diverged& diverged) {
                fall_back(diverged);
            }
        }
        return conclude();
    }

private:
    /// The steps up to an average, and all that falls on it.
    void run_round() {
        const int before = group_.submitted();
        run_.schedule.thaw_if_due(job_.model.net, before);
        const Round round = group_.run_round(
            [&](int iteration, int replica) {
                return run_.schedule.values(job_.model.net, iteration, replica);
            },
            image_shower());
        stopping_ = round.stop_requested;
        report(round);

        const int iteration = group_.submitted();
        const bool ends = stopping_ || iteration >= length_.end();
        const bool validates = validation_ && validation_->is_due(iteration) &&
                               (!stopping_ || iteration >= length_.max_batches());
        std::vector<std::string> suffixes = job_.checkpoints.due(before, iteration);
        if (suffixes.empty() && !validates && !ends) return;

        if (ends || validates || checkpointer_.has_queued()) report(group_.drain());
        checkpointer_.queue(std::move(suffixes));
        if (run_.iteration < iteration) return;  // on a GPU, training goes on until its figures have come
        // The checkpoint comes first, so that nothing that befalls the check can lose it.
        const auto check = [&](const Checkpointer::Weights& weights) {
            if (validates) validate(weights);
        };
        ends ? checkpointer_.save_end(check) : check(checkpointer_.save_queued());
    }

    void report(const Round& round) {
        progress_.time_steps(round.steps.size());
        for (const FinishedStep& step : round.steps) {
            const float loss = step.figures.loss;
            const std::string symptom = guard_.symptom(step.figures, run_.average_loss);
            if (is_finite(loss))
                run_.average_loss = run_.average_loss == 0 ? loss : 0.9F * run_.average_loss + 0.1F * loss;
            run_.iteration = step.iteration();
            progress_.print_step(step, run_, validation_.get());
            if (!symptom.empty()) throw Diverged(run_.iteration, symptom);
            checkpointer_.note_step(step);
        }
    }

    void validate(const Checkpointer::Weights& weights) {
        const auto outcome = validation_->check(run_.iteration, *weights);
        if (outcome) length_.skip(validation_->seconds());
        progress_.skip_time();
        if (!outcome || !ranks_.leads()) return;
        monitor_->add(
            ValidationRecord{run_.iteration, outcome->result.map, outcome->result.loss.value_or(NAN)});
        if (outcome->is_best) checkpointer_.save({"best"}, {run_, weights});
    }

    /// Empty if there is nothing to show, as a batch that a device has painted must be fetched for it.
    std::function<void(const Batch&)> image_shower() {
        if (!options_.show_images || options_.output_folder.empty() || !ranks_.leads() ||
            shown_steps_ >= kShownSteps)
            return nullptr;
        return [this](const Batch& batch) {
            if (shown_steps_++ < kShownSteps)
                save_augmented_images(batch, job_.class_names, options_.output_folder);
        };
    }

    void fit_to_time() {
        const int max_batches = length_.fit(ranks_, group_.submitted(), validation_.get());
        if (max_batches == length_.max_batches()) return;
        report(group_.drain());
        move_end(max_batches);
    }

    /// Straight after a check, so no step is in flight.
    void end_early() {
        explain_early_end(run_);
        length_.close_budget();
        move_end(run_.iteration);
        run_.map.next_iteration = 0;  // or a resume would repeat the check
        checkpointer_.queue({"final"});
        checkpointer_.save_end({});
    }

    /// With no step in flight.
    void move_end(int max_batches) {
        length_.move(max_batches, group_.submitted());
        group_.set_max_batches(max_batches);
        progress_.set_end(length_.end());
        if (validation_) validation_->reschedule();
        if (monitor_) monitor_->set_max_batches(max_batches);
    }

    void take_up(Start start) {
        if (!start.optimizers.empty()) group_.restore(run_.iteration, start.parameters, start.optimizers);
        if (!start.earlier_parameters.empty()) {
            RunState earlier = run_;
            earlier.iteration = start.earlier_iteration;
            earlier.average_loss = 0;
            guard_.remember(earlier, std::make_shared<const Parameters>(std::move(start.earlier_parameters)));
        }
        guard_.remember(run_, std::make_shared<const Parameters>(std::move(start.parameters)));
        if (run_.timed_seconds <= 0) return;
        // A timed run may be past the cfg's max_batches, which the checks are planned by. That was never the
        // run's end, so it says nothing of whether the average has begun.
        const int average_from = run_.schedule.average_from;
        fit_to_time();
        run_.schedule.average_from = average_from;
    }

    void fall_back(const Diverged& diverged) {
        checkpointer_.drop_queued();
        group_.drain();
        const Checkpoint back = guard_.fall_back(run_, diverged.iteration, diverged.symptom);
        run_ = back.run;
        group_.restore(run_.iteration, *back.parameters, {});
        if (validation_) validation_->schedule_after(run_.iteration);
        if (monitor_) monitor_->rewind(run_.iteration);
        if (run_.iteration == 0) return;
        // A resume must find the lower rate, and not the state that was given up.
        checkpointer_.save({"last"}, {current_state(), back.parameters,
                                      std::vector<OptimizerState>(run_.schedule.replicas)});
    }

    RunState current_state() const {
        RunState run = run_;
        if (monitor_) run.history = monitor_->history();
        run.timed_seconds = length_.timed_seconds();
        return run;
    }

    TrainResult conclude() {
        progress_.print_end();
        writer_.finish(options_.stop);
        const bool is_whole = run_.iteration >= length_.max_batches();
        if (run_.iteration > 0 && !is_whole) {
            print_note("Stopped after iteration {}. To go on, run the same command with -resume.",
                       run_.iteration);
            if (run_.iteration >= length_.end()) print_note("Raise -stop_at for that, or leave it out.");
        }
        if (run_.iteration == 0) return {.interrupted = true};
        return {run_.iteration < length_.end(), job_.checkpoints.path(is_whole ? "final" : "last")};
    }

    Ranks& ranks_;
    const Job& job_;
    const TrainOptions& options_;
    RunState run_;  ///< As of the latest step that has been reported.
    RunLength length_;
    std::unique_ptr<Monitor> monitor_;
    CheckpointWriter writer_;
    ImageCache cache_;
    ReplicaGroup group_;
    DivergenceGuard guard_;
    Checkpointer checkpointer_;
    Progress progress_;
    std::unique_ptr<Validation> validation_;
    bool stopping_ = false;
    int shown_steps_ = 0;
};

}  // namespace

TrainResult train(const Machines& machines, const TrainOptions& options) {
    const KeptFloatEnvironment kept;
    const Stopwatch clock;
    Job job = load_job(machines, options);
    machines.ranks.together([&] {
        for (Backend* backend : machines.backends) check_before_first_use(*backend, options.type);
    });
    const size_t device_bytes =
        fit_to_memory(machines, job.model, {options.type, options.map, options.strict_memory});
    if (options.verbose && machines.ranks.rank() == 0) {
        write_text(Stream::err,
                   format_layer_table(job.model) +
                       Replica::describe_program(*machines.backends[0], job.model, options.type));
    }
    std::optional<Start> start = load_start(job, machines, options);
    if (!start)
        return {.weights =
                    job.checkpoints.path(path_exists(job.checkpoints.path("final")) ? "final" : "last")};
    Trainer trainer(machines, job, options, std::move(*start), device_bytes, clock);
    machines.ranks.set_timeout(options.sync.timeout);  // the start has had longer
    if (options.on_start) options.on_start();
    return trainer.run();
}

}  // namespace stoker
