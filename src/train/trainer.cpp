#include "stoker/train/trainer.h"

#include <algorithm>

#include "stoker/base/console.h"
#include "stoker/data/show_images.h"
#include "stoker/engine/first_use.h"
#include "stoker/train/memory_fit.h"
#include "train/checkpoints.h"
#include "train/progress.h"

namespace stoker {
namespace {

/// So many overflows in a row are no longer the loss scale finding its level.
constexpr int kMostSkipsInARow = 50;
/// -show_imgs saves the samples of this many iterations.
constexpr int kShownIterations = 2;

PipelineOptions pipeline_options(const Job& job, const TrainOptions& options) {
    return {options.type, options.seed, job.finished_iterations, options.loader_threads};
}

CacheOptions cache_options(Backend& backend, const Job& job, const TrainOptions& options,
                           size_t device_bytes) {
    const bool on_host = backend.info().is_host;
    CacheOptions cache = options.cache;
    cache.grow_on_demand = on_host;
    cache.reserved_bytes =
        (on_host ? device_bytes : 0) + 4 * job.model.parameter_count * sizeof(float) +
        Loader::ring_bytes(loader_options(backend, job.model, pipeline_options(job, options)));
    return cache;
}

class Trainer {
public:
    Trainer(Backend& backend, Job& job, const TrainOptions& options, size_t device_bytes)
        : job_(job),
          options_(options),
          end_(std::min(options.stop_at.value_or(INT_MAX), job.model.net.schedule.max_batches)),
          cache_(cache_options(backend, job, options, device_bytes)),
          pipeline_(backend, job.model, std::exchange(job.parameters, {}), job.images, cache_,
                    pipeline_options(job, options)),
          checkpoints_(job.model, job.data, job.backup),
          progress_(backend, job, options,
                    loader_options(backend, job.model, pipeline_options(job, options)).sizes(), end_) {
        progress_.print_start(device_bytes, pipeline_.loader().stats());
        if (!job.validation) return;
        validation_ = std::make_unique<Validation>(backend, job, *job.validation, cache_, options);
        if (job.finished_iterations > 0) validation_->recall_best(checkpoints_.path("best"));
    }

    TrainOutcome run() {
        progress_.skip_time();
        while (pipeline_.submitted() < end_ && !stop_requested()) {
            const int iteration = pipeline_.submitted() + 1;
            const bool validates = validation_ && validation_->next_iteration() == iteration;
            const bool snapshot = validates || !checkpoints_.due(iteration).empty();
            if (snapshot && snapshot_at_ != 0) finish_all_steps();

            const Batch& batch = pipeline_.submit();
            if (snapshot) {
                pipeline_.replica().queue_snapshot();
                snapshot_at_ = iteration;
            }
            if (options_.show_images && iteration <= job_.finished_iterations + kShownIterations) {
                save_augmented_images(batch, job_.class_names, ".");
            }
            if (validates) finish_all_steps();
            if (pipeline_.full()) finish_step();
        }
        finish_all_steps();
        return conclude();
    }

private:
    void finish_all_steps() {
        while (pipeline_.in_flight() > 0) finish_step();
    }

    void finish_step() {
        FinishedStep step = pipeline_.collect();
        const int iteration = step.iteration();
        progress_.print_step(step, pipeline_.loader().stats(), validation_.get());
        stop_if_diverged(step.result);
        if (iteration != snapshot_at_) return;
        snapshot_at_ = 0;

        // The checkpoint comes first, so that nothing that befalls the check can lose it.
        Snapshot snapshot = pipeline_.replica().take_snapshot();
        const bool validates = validation_ && validation_->next_iteration() == iteration;
        if (auto due = checkpoints_.due(iteration); !due.empty()) {
            checkpoints_.save(std::move(due), iteration,
                              validates ? Snapshot(snapshot) : std::exchange(snapshot, {}));
        }
        if (!validates) return;
        if (iteration == job_.model.net.schedule.max_batches) checkpoints_.finish();
        if (validation_->check(iteration, snapshot.parameters))
            checkpoints_.save({"best"}, iteration, std::move(snapshot));
        progress_.skip_time();
    }

    void stop_if_diverged(const StepResult& result) {
        const bool skipped = std::exchange(skipped_updates_, result.loss_scale.skipped_updates) !=
                             result.loss_scale.skipped_updates;
        skips_in_a_row_ = skipped ? skips_in_a_row_ + 1 : 0;
        // In fp16 the forward pass can overflow too, and one such batch does not mean divergence.
        const bool passes_over = skipped && options_.type == DataType::f16;
        if ((is_finite(result.loss) || passes_over) && skips_in_a_row_ < kMostSkipsInARow) return;
        fail(
            "training diverged: at iteration {} the {} not finite. No checkpoint was overwritten. Lower "
            "learning_rate or "
            "lengthen burn_in{}, and resume from the last checkpoint.",
            result.values.iteration, is_finite(result.loss) ? "gradients are still" : "loss is",
            options_.type == DataType::f16 ? ", or use -precision bf16 or fp32" : "");
    }

    TrainOutcome conclude() {
        const int iteration = pipeline_.submitted();
        const bool resumable =
            iteration > job_.finished_iterations && iteration < job_.model.net.schedule.max_batches;
        const std::vector<std::string> saved = checkpoints_.due(iteration);
        if (resumable && std::ranges::find(saved, "last") == saved.end())
            checkpoints_.save({"last"}, iteration, pipeline_.replica().snapshot());
        checkpoints_.finish();
        progress_.print_end(pipeline_.loader().stats());
        if (resumable) {
            print_note("Stopped after iteration {}. To go on, give {} as the weights, without -clear.",
                       iteration, to_text(checkpoints_.path("last")));
        }
        return iteration < end_ ? TrainOutcome::interrupted : TrainOutcome::finished;
    }

    const Job& job_;
    const TrainOptions& options_;
    int end_;
    ImageCache cache_;
    Pipeline pipeline_;
    Checkpoints checkpoints_;
    Progress progress_;
    std::unique_ptr<Validation> validation_;
    int snapshot_at_ = 0, skipped_updates_ = 0, skips_in_a_row_ = 0;
};

}  // namespace

TrainOutcome train(Backend& backend, const TrainOptions& options) {
    Job job = load_job(options);
    check_before_first_use(backend, options.type);
    const size_t device_bytes =
        fit_to_memory(backend, job.model, {options.type, options.map, options.strict_memory});
    Trainer trainer(backend, job, options, device_bytes);
    catch_stop_signals();
    return trainer.run();
}

}  // namespace stoker
