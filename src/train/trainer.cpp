#include "stoker/train/trainer.h"

#include <algorithm>

#include "stoker/base/bytes.h"
#include "stoker/base/console.h"
#include "stoker/data/show_images.h"
#include "stoker/engine/first_use.h"
#include "stoker/train/memory_fit.h"
#include "train/divergence.h"
#include "train/progress.h"
#include "train/start.h"

namespace stoker {
namespace {

/// -show_imgs saves the samples of this many steps.
constexpr int kShownSteps = 2;

CacheOptions cache_options(const Machines& machines, const Job& job, const TrainOptions& options,
                           size_t device_bytes) {
    constexpr size_t kCopiesForCheckpoints = 8;
    const bool on_host = machines.backends[0]->info().is_host;
    const size_t replica_bytes =
        (on_host ? device_bytes : 0) + kCopiesForCheckpoints * job.model.parameter_count * sizeof(float);
    const uint64_t others = available_memory() - available_memory() / machines.ranks.local_size();
    CacheOptions cache = options.cache;
    cache.grow_on_demand = on_host;
    cache.reserved_bytes =
        others + machines.local_replicas() * replica_bytes +
        Loader::ring_bytes(loader_options(machines, job.model, {.loader_threads = options.loader_threads}));
    return cache;
}

std::unique_ptr<Monitor> start_monitor(Ranks& ranks, const Job& job, const TrainOptions& options,
                                       const RunState& run) {
    const MonitorOptions shown{.name = job.checkpoints.base,
                               .chart_folder = ".",
                               .metrics_file = "metrics.jsonl",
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
    Trainer(const Machines& machines, const Job& job, const TrainOptions& options, Start start,
            size_t device_bytes)
        : ranks_(machines.ranks),
          job_(job),
          options_(options),
          run_(start.run),
          first_(run_.iteration),
          end_(std::min(options.stop_at.value_or(INT_MAX), job.checkpoints.max_batches)),
          saved_at_(first_),
          monitor_(start_monitor(ranks_, job, options, run_)),
          writer_(job.model, job.checkpoints),
          cache_(cache_options(machines, job, options, device_bytes)),
          group_(machines, job.model, start.parameters, job.images, cache_,
                 {options.type, run_.schedule.seed, first_, options.loader_threads, options.sync,
                  [this] { writer_.wait(); }}),
          guard_(options.type),
          progress_(machines, group_, job, options, run_, end_, device_bytes, monitor_.get()) {
        if (!start.optimizers.empty()) group_.restore(first_, start.parameters, start.optimizers);
        guard_.remember(run_, std::make_shared<const Parameters>(std::move(start.parameters)));
        progress_.print_start();
        if (!job.validation) return;
        validation_ =
            std::make_unique<Validation>(machines, group_, job, *job.validation, cache_, options, run_);
        validation_->recall_best();
    }

    ~Trainer() {
        if (std::uncaught_exceptions() > 0) group_.abort();  // before the validation frees its memory
    }

    TrainOutcome run() {
        progress_.skip_time();
        while (group_.submitted() < end_ && !stopping_) {
            try {
                run_round();
            } catch (const Diverged& diverged) {
                fall_back(diverged);
            }
        }
        return conclude();
    }

private:
    struct Diverged : std::exception {
        Diverged(int at, std::string how) : iteration(at), symptom(std::move(how)) {}
        int iteration;
        std::string symptom;
    };

    /// A snapshot on its way from the devices. It is saved once a later step has shown it to be sound.
    struct Pending {
        int iteration = 0;
        std::vector<std::string> suffixes;
        RunState run;
    };

    /// The steps up to an average, and all that falls on it.
    void run_round() {
        const int before = group_.submitted();
        const auto values = [&](int iteration, int replica) {
            return run_.schedule.values(job_.model.net, iteration, replica);
        };
        const Round round = group_.run_round(values, [&](const Batch& batch) { show_images(batch); });
        stopping_ = round.stop_requested;
        report(round);

        const int iteration = group_.submitted();
        const bool ends = stopping_ || iteration >= end_;
        const bool validates = validation_ && validation_->is_due(iteration) && !stopping_;
        std::vector<std::string> suffixes = job_.checkpoints.due(before, iteration);
        if (ends && iteration < job_.checkpoints.max_batches && !has_last(suffixes))
            suffixes.emplace_back("last");
        if (suffixes.empty() && !validates) return;

        if (ends || validates || pending_) report(group_.drain());
        if (pending_) save(std::move(*pending_));
        group_.queue_snapshot();
        pending_ = {iteration, std::move(suffixes), current_state()};
        if (!ends && !validates) return;
        // The checkpoint comes first, so that nothing that befalls the check can lose it.
        const std::shared_ptr<const Parameters> parameters = save(std::move(*pending_));
        if (validates) validate(parameters);
    }

    static bool has_last(const std::vector<std::string>& suffixes) {
        return !suffixes.empty() && suffixes.back() == "last";
    }

    void show_images(const Batch& batch) {
        if (options_.show_images && ranks_.leads() && shown_steps_++ < kShownSteps)
            save_augmented_images(batch, job_.class_names, ".");
    }

    void report(const Round& round) {
        progress_.time_steps(round.steps.size());
        for (const FinishedStep& step : round.steps) {
            const float loss = step.figures.loss;
            const std::string symptom = guard_.symptom(step.figures, run_.average_loss);
            if (is_finite(loss))
                run_.average_loss = run_.average_loss == 0 ? loss : 0.9F * run_.average_loss + 0.1F * loss;
            run_.iteration = step.iteration();
            progress_.print_step(step, run_.average_loss, validation_.get());
            if (!symptom.empty()) throw Diverged(run_.iteration, symptom);
            if (!pending_) continue;
            if (run_.iteration == pending_->iteration) pending_->run = current_state();
            if (run_.iteration > pending_->iteration) save(std::move(*pending_));
        }
    }

    RunState current_state() const {
        RunState run = run_;
        if (monitor_) run.history = monitor_->history();
        return run;
    }

    std::shared_ptr<const Parameters> save(Pending pending) {
        pending_.reset();
        std::vector<Snapshot> snapshots = group_.take_snapshot();
        Checkpoint checkpoint{std::move(pending.run),
                              std::make_shared<const Parameters>(std::move(snapshots[0].parameters))};
        for (Snapshot& snapshot : snapshots) checkpoint.optimizers.push_back(std::move(snapshot.optimizer));
        if (!has_last(pending.suffixes)) checkpoint.optimizers.clear();
        gather_optimizers(checkpoint.optimizers);

        std::shared_ptr<const Parameters> parameters = checkpoint.parameters;
        if (!std::ranges::all_of(*parameters, is_finite))
            throw Diverged(pending.iteration, "some weights are not finite");
        if (has_last(pending.suffixes)) {
            guard_.remember(checkpoint.run, parameters);
            saved_at_ = pending.iteration;
        }
        if (ranks_.leads()) writer_.save(std::move(pending.suffixes), std::move(checkpoint));
        return parameters;
    }

    /// Rank 0 adds the other ranks' to its own. Hearing from all also shows that none failed in the average,
    /// which could have left anything in the weights.
    void gather_optimizers(std::vector<OptimizerState>& optimizers) {
        ByteWriter mine;
        for (size_t i = 0; i < optimizers.size() && !ranks_.leads(); ++i) mine(pack_optimizer(optimizers[i]));
        std::string packed;
        for (const std::string& theirs : ranks_.gather(std::move(mine.bytes))) {
            for (ByteReader reader(theirs); !reader.rest().empty();
                 optimizers.push_back(unpack_optimizer(packed)))
                reader(packed);
        }
    }

    void validate(const std::shared_ptr<const Parameters>& parameters) {
        const auto outcome = validation_->check(run_.iteration, *parameters);
        progress_.skip_time();
        if (!outcome || !ranks_.leads()) return;
        monitor_->add(
            ValidationRecord{run_.iteration, outcome->result.map, outcome->result.loss.value_or(NAN)});
        if (outcome->is_best) writer_.save({"best"}, {run_, parameters});
    }

    void fall_back(const Diverged& diverged) {
        pending_.reset();
        group_.drain();
        const Checkpoint back = guard_.fall_back(run_, diverged.iteration, diverged.symptom);
        run_ = back.run;
        group_.restore(run_.iteration, *back.parameters, {});
        if (validation_) validation_->schedule_after(run_.iteration);
        if (monitor_) monitor_->rewind(run_.iteration);
    }

    TrainOutcome conclude() {
        progress_.print_end();
        writer_.finish();
        if (saved_at_ > 0 && run_.iteration < job_.checkpoints.max_batches) {
            print_note("Stopped after iteration {}. To go on, run the same command with -resume.", saved_at_);
        }
        return run_.iteration < end_ ? TrainOutcome::interrupted : TrainOutcome::finished;
    }

    Ranks& ranks_;
    const Job& job_;
    const TrainOptions& options_;
    RunState run_;  ///< As of the latest step that has been reported.
    int first_, end_, saved_at_;
    std::unique_ptr<Monitor> monitor_;
    CheckpointWriter writer_;
    ImageCache cache_;
    ReplicaGroup group_;
    DivergenceGuard guard_;
    Progress progress_;
    std::unique_ptr<Validation> validation_;
    std::optional<Pending> pending_;
    bool stopping_ = false;
    int shown_steps_ = 0;
};

}  // namespace

TrainOutcome train(const Machines& machines, const TrainOptions& options) {
    Job job = load_job(machines, options);
    machines.ranks.together([&] {
        for (Backend* backend : machines.backends) check_before_first_use(*backend, options.type);
    });
    const size_t device_bytes =
        fit_to_memory(machines, job.model, {options.type, options.map, options.strict_memory});
    std::optional<Start> start = load_start(job, machines, options);
    if (!start) return TrainOutcome::finished;
    Trainer trainer(machines, job, options, std::move(*start), device_bytes);
    machines.ranks.set_timeout(options.sync.timeout);  // the start may take longer
    catch_stop_signals();
    return trainer.run();
}

}  // namespace stoker
