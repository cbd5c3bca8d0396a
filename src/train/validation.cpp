#include "train/validation.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "stoker/base/console.h"
#include "stoker/base/path_finder.h"
#include "stoker/base/progress_bar.h"
#include "stoker/base/stopwatch.h"
#include "stoker/check/score.h"
#include "stoker/data/epoch.h"
#include "stoker/model/weights.h"
#include "train/patience.h"
#include "train/rank_messages.h"

namespace stoker {
namespace {

struct Abandoned : std::exception {};

/// In samples.
double epoch_of(const Dataset& images, const NetSettings& net) {
    return static_cast<double>(images.size()) *
           samples_per_image(images, net.augment, {net.width, net.height});
}

int check_interval(const Job& job, float epochs) {
    const double iterations = double{epochs} * epoch_of(job.images, job.model.net) / job.model.net.batch();
    return static_cast<int>(std::clamp<double>(iterations, 100, INT_MAX));
}

/// Training has kept room for the batch of validation_options(). A larger one may take a quarter of what else
/// is free. The shares of a set fit together only if all replicas have the same.
int agree_on_batch(const Machines& machines, ReplicaGroup& group, const Model& model, DataType type,
                   size_t images) {
    std::vector<int> batches(machines.local_replicas());
    group.each([&](int i) {
        Backend& backend = *machines.backends[i];
        PredictorOptions options = validation_options(backend, type);
        batches[i] = options.batch;
        const size_t share = std::bit_floor(images / machines.replicas());
        if (backend.info().is_host || std::cmp_less_equal(share, options.batch)) return;
        const size_t kept = Predictor::memory_needed(backend, model, options);
        const size_t spare = std::max(backend.free_memory(), kept) - kept;
        options.batch = static_cast<int>(std::min<size_t>(share, backend.info().evaluation_batch));
        batches[i] = Predictor::fitting_batch(backend, model, options, kept + spare / 4);
    });
    int least = std::ranges::min(batches);
    for (const std::string& theirs : machines.ranks.exchange(std::to_string(least)))
        least = std::min(least, std::stoi(theirs));
    return least;
}

}  // namespace

PredictorOptions validation_options(const Backend& backend, DataType training_type) {
    constexpr int kLeastBatch = 8;
    const DeviceInfo device = backend.info();
    return {.batch = std::min(device.evaluation_batch, kLeastBatch),
            .type = device.is_host ? DataType::f32 : training_type,
            .may_take_bytes = true};
}

Validation::Validation(const Machines& machines, ReplicaGroup& group, const Job& job,
                       const ValidationSet& set, ImageCache& cache, const TrainOptions& options,
                       RunState& run)
    : machines_(machines),
      group_(group),
      job_(job),
      set_(set),
      cache_(cache),
      stop_(options.stop),
      predictors_(machines.local_replicas()),
      state_(run.map),
      interval_(check_interval(job, options.map_epochs)),
      batches_(epoch_of(set.images, job.model.net) / job.model.net.batch()) {
    const int cores = std::max(1, machines.ranks.own_cores() / machines.local_replicas());
    options_ = {.map = options.map_options,
                .threads = cores,
                .loader_threads = options.loader_threads > 0
                                      ? std::max(1, options.loader_threads / machines.local_replicas())
                                  : machines.replicas() > 1 ? cores
                                                            : 0,
                .with_loss = true};
    const int batch = agree_on_batch(machines, group, job.model, options.type, set.images.size());
    group.each([&](int i) {
        Backend& backend = *machines.backends[i];
        PredictorOptions predicting = validation_options(backend, options.type);
        predicting.batch = batch;
        predictors_[i] = std::make_unique<Predictor>(backend, job.model, predicting);
    });
    const int saved = state_.next_iteration;
    schedule_after(run.iteration);
    if (saved == 0) return;
    due_ = std::min<int64_t>(due_, saved);
    state_.next_iteration = std::min(state_.next_iteration, saved);
}

void Validation::schedule_after(int iteration) {
    due_ = int64_t{iteration} + interval_;
    reschedule();
}

void Validation::reschedule() {
    const ScheduleSettings& schedule = job_.model.net.schedule;
    state_.next_iteration =
        static_cast<int>(std::min<int64_t>(std::max<int64_t>(schedule.burn_in, due_), schedule.max_batches));
}

double Validation::seconds_until(int end) const {
    const int checks = end < state_.next_iteration ? 0 : 1 + (end - state_.next_iteration) / interval_;
    return seconds_ * checks;
}

std::string Validation::status() const {
    std::string lines = fmt::format(" (next mAP calculation at {} iterations) \n", state_.next_iteration);
    if (state_.latest > 0) {
        lines += fmt::format(" Last accuracy mAP@{:.2f} = {:.2f} %, best = {:.2f} % \n",
                             options_.map.iou_thresh, 100 * state_.latest, 100 * state_.best);
    }
    return lines;
}

/// Empty if it was abandoned.
std::string Validation::measure_share(int replica, const Parameters& parameters, bool may_stop) {
    const Share share{machines_.first_replica() + replica, machines_.replicas()};
    std::optional<ProgressBar> bar;
    if (replica == 0) bar.emplace("Measuring mAP", set_.images.size());
    EvaluationOptions options = options_;
    options.on_progress = [&](size_t images) {
        if (may_stop && stop_.requested()) throw Abandoned();
        group_.progress(replica);
        if (bar) bar->show(images * machines_.replicas());
    };
    predictors_[replica]->set_parameters(parameters);
    try {
        return evaluate_share(*predictors_[replica], set_, cache_, share, options).to_bytes();
    } catch (const Abandoned&) {
        return "";
    }
}

std::optional<MapResult> Validation::measure(const Parameters& parameters, bool may_stop) {
    const Stopwatch watch;
    std::vector<std::string> shares(predictors_.size());
    group_.each([&](int i) { shares[i] = measure_share(i, parameters, may_stop); });

    MapAccumulator all(job_.model.classes, options_.map);
    bool whole = true;
    for (const std::string& mine : shares) {
        for (const std::string& share : machines_.ranks.exchange(mine)) {
            whole = whole && !share.empty();
            if (whole) all.merge(MapAccumulator::from_bytes(share));
        }
    }
    if (!whole) return std::nullopt;
    seconds_ = watch.seconds();
    return all.result();
}

/// Empty if there is nothing to beat.
Parameters Validation::read_best() {
    const Path weights = job_.checkpoints.path("best");
    if (!path_exists(weights)) return {};
    try {
        return read_complete_weights(weights, job_.model, ExtraBytes::refuse);
    } catch (const Error& error) {
        print_warning("{} It is kept as {}.", error.what(), to_text(keep_as(weights, "other")));
        return {};
    }
}

// The file decides, not the saved state: it may be newer, and the validation set may have changed.
void Validation::recall_best() {
    if (set_.images.truth_count() == 0) return;
    Parameters parameters;
    machines_.ranks.together([&] {
        if (machines_.ranks.leads()) parameters = read_best();
    });
    broadcast(machines_.ranks, parameters);
    state_.best = -1;
    const auto result = parameters.empty() ? std::nullopt : measure(parameters, false);
    if (!result) return;
    state_.best = result->map;
    // By a harder measure the old peak is out of reach, and -patience would end a run that improves.
    state_.peak = std::min(state_.peak, state_.best);
    print_note("{} has a mAP of {:.2f} %, and will be replaced only by better weights",
               to_text(job_.checkpoints.path("best")), 100 * state_.best);
}

std::optional<Validation::Outcome> Validation::check(int iteration, const Parameters& parameters) {
    const bool is_last = iteration >= job_.model.net.schedule.max_batches;
    // A resume makes up for any other check, but a run that has ended is not resumed.
    std::optional<MapResult> result = measure(parameters, !is_last);
    if (!result) return std::nullopt;
    schedule_after(iteration);
    // A run that is extended must not find its last check still due.
    if (is_last) state_.next_iteration = 0;
    write_text(Stream::out, fmt::format("\n{}{}", format_map_report(*result, job_.class_names),
                                        format_labelled_mean(*result)));
    state_.latest = result->map;
    print_line("\n mean_average_precision (mAP@{:.2f}) = {:f} ", options_.map.iou_thresh, state_.latest);
    if (validates_on_train(job_.data))
        print_note("That is the mAP of the training images. On new ones it will be lower.");
    count_check(state_);
    const bool is_best = state_.latest > state_.best && set_.images.truth_count() > 0;
    if (is_best) {
        state_.best = state_.latest;
        print_line("New best mAP!");
    }
    return Outcome{std::move(*result), is_best};
}

}  // namespace stoker
