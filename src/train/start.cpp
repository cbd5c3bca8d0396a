#include "train/start.h"

#include <algorithm>
#include <random>

#include "stoker/base/console.h"
#include "stoker/base/file_system.h"
#include "stoker/base/text.h"
#include "stoker/model/refit.h"
#include "stoker/model/weights.h"
#include "train/earlier_run.h"
#include "train/fine_tuning.h"
#include "train/head_priors.h"
#include "train/patience.h"
#include "train/rank_messages.h"
#include "train/resume_pair.h"
#include "train/settings.h"

namespace stoker {
namespace {

/// All that the weights depend on.
Settings describe_run(const Job& job, const Machines& machines, const TrainOptions& options, uint64_t seed) {
    const DeviceInfo device = machines.backends[0]->info();
    Settings settings;
    settings.add(kCfgSetting, job.cfg_checksum)
        .add(kImagesSetting, job.images.fingerprint())
        .add("the seed", seed)
        .add("subdivisions", job.model.net.subdivisions)
        .add("the device or its threads", device.is_host ? device.name : device.fingerprint)
        .add("the number of replicas", machines.replicas())
        .add("the precision", name_of(options.type))
        .add("-decode_scale", options.cache.decode_scale)
        .add("-cache_compress", options.cache.compress);
    if (machines.replicas() > 1)
        settings.add("-sync_every", options.sync.every)
            .add("-lr_scale", static_cast<int>(settled(options.rate_scaling, job.model.net.optimizer)));
    return settings;
}

void check_frozen_layers(const Model& model, int loaded_layers) {
    const auto has_noise = [&](int end) {
        for (int index = loaded_layers; index < std::min(end, static_cast<int>(model.layers.size()));
             ++index) {
            if (model.layers[index].owns_parameters()) return true;
        }
        return false;
    };
    const FineTuneSettings& tuning = model.net.fine_tune;
    const bool is_frozen_for_good = has_noise(tuning.frozen_layers);
    if (is_frozen_for_good || (tuning.frozen_start > 0 && has_noise(tuning.backbone))) {
        print_warning(
            "{0}: {1} freezes layers that no weights file has filled, so they are frozen at random values. "
            "Give the pretrained weights after the cfg, or remove {1} to train from scratch.",
            model.file, is_frozen_for_good ? "frozen_layers" : "frozen_start");
    }
    const auto layers = std::span(model.layers).subspan(loaded_layers);
    const auto stop =
        std::ranges::find(layers, 1, [](const Layer& layer) { return layer.training.stop_backward; });
    if (stop == layers.end() || !has_noise(loaded_layers + static_cast<int>(stop - layers.begin()))) return;
    print_warning(
        "{}: stopbackward=1 freezes layers that no weights file has filled, so they stay random. Give a "
        "backbone, or remove the key.",
        stop->where.text());
}

/// Returns the iterations that the weights have behind them.
uint64_t read_parameters(const Path& weights, bool clear, bool resumes, const Model& model,
                         Parameters& parameters) {
    const std::string name = to_text(weights);
    const WeightsInfo info = read_weights(weights, model, parameters);
    print_note("Loaded {} of {} layers from {}", info.layers, model.layers.size(), name);
    if (info.layers < static_cast<int>(model.layers.size()) && info.seen > 0 && !clear) {
        fail(
            "{}: this checkpoint lacks the layers from {} on, so it cannot be resumed. To use it as a "
            "backbone, {}.",
            name, info.layers,
            resumes ? "give it as WEIGHTS, with -clear in place of -resume" : "add -clear");
    }
    if (resumes && info.extra_bytes > 0) {
        fail(
            "{}: {} bytes are left after the last layer of {}, so it is another network's checkpoint. "
            "Restore the "
            "cfg's layers, or leave out -resume to start anew.",
            name, info.extra_bytes, model.file);
    }
    check_frozen_layers(model, info.layers);
    return clear ? 0 : info.seen / model.net.batch();
}

bool is_past_max_batches(uint64_t finished, const RunState& saved, const NetSettings& net,
                         const TrainOptions& options) {
    const bool is_timed = options.seconds && saved.timed_seconds > 0;
    return !is_timed && finished >= static_cast<uint64_t>(net.schedule.max_batches);
}

/// How the run has ended; empty if it has not.
std::string reached_end(uint64_t finished, const RunState& saved, const NetSettings& net,
                        const TrainOptions& options) {
    if (is_past_max_batches(finished, saved, net, options))
        return fmt::format("reached max_batches={}", net.schedule.max_batches);
    if (options.seconds && saved.timed_seconds >= *options.seconds)
        return fmt::format("had its {}", format_duration(*options.seconds));
    if (is_out_of_patience(saved.map, options.patience))
        return fmt::format("used up -patience {}", options.patience.value_or(0));
    return "";
}

void require_work(const Path& weights, uint64_t finished, const RunState& saved, const NetSettings& net,
                  const TrainOptions& options) {
    if (is_past_max_batches(finished, saved, net, options)) {
        fail(
            "{}: these weights are at iteration {} and max_batches={} ({}), so nothing would be trained. Add "
            "-clear to start from iteration 0, or raise max_batches.",
            to_text(weights), finished, net.schedule.max_batches, net.max_batches_where.text());
    }
    if (const std::string end = reached_end(finished, saved, net, options); !end.empty()) {
        fail(
            "{}: the run of these weights has {}, so nothing would be trained. Raise that limit, or add "
            "-clear.",
            to_text(weights), end);
    }
    if (options.stop_at && static_cast<uint64_t>(*options.stop_at) <= finished) {
        fail("{}: these weights are at iteration {}, so with -stop_at {} nothing would be trained",
             to_text(weights), finished, *options.stop_at);
    }
}

bool suits(const SavedState& state, const Model& model, int iteration) {
    const OptimizerState& one = state.optimizers[0];
    const size_t count = one.first_moments.empty() ? 0 : model.trainable_count;
    return state.run.iteration == iteration && state.run.batch == model.net.batch() &&
           one.first_moments.size() == count &&
           one.second_moments.size() == (model.net.optimizer.adam ? count : 0) &&
           (one.averages.empty() || one.averages.size() == count);
}

void read_earlier(Start& start, const Job& job) {
    const Path weights = job.checkpoints.path("prev");
    try {
        const uint64_t iteration = read_images_seen(weights) / start.run.batch;
        if (iteration >= static_cast<uint64_t>(start.run.iteration)) return;
        start.earlier_parameters = read_complete_weights(weights, job.model, ExtraBytes::refuse);
        start.earlier_iteration = static_cast<int32_t>(iteration);
    } catch (const Error&) {
        return;  // a run can do without
    }
}

/// For a run with another number of replicas, which all start from this.
OptimizerState blend(std::span<const OptimizerState> optimizers) {
    OptimizerState mean{.loss_scale = optimizers[0].loss_scale};
    mean.loss_scale.skipped_updates = 0;
    for (const auto array : kOptimizerArrays) mean.*array = mean_of(optimizers, array);
    return mean;
}

void adopt_state(SavedState state, Start& start, const Job& job, const Machines& machines,
                 const TrainOptions& options) {
    if (!suits(state, job.model, start.run.iteration)) {
        // The run's time and patience go on all the same.
        start.run.timed_seconds = state.run.timed_seconds;
        start.run.map.peak = state.run.map.peak;
        start.run.map.checks_since_peak = state.run.map.checks_since_peak;
        return print_warning(
            "the saved state is for another batch or optimizer, so momentum starts from zero");
    }
    RunState& run = start.run = std::move(state.run);
    run.schedule.seed = options.seed.value_or(run.schedule.seed);
    if (state.optimizers[0].averages.empty()) run.schedule.average_from = run.iteration + 1;
    start.optimizers = std::move(state.optimizers);
    if (std::ssize(start.optimizers) != machines.replicas()) start.optimizers = {blend(start.optimizers)};

    const Settings now = describe_run(job, machines, options, run.schedule.seed), saved(run.settings);
    const std::string changes = describe_changes(job, now, saved);
    print_note("Resuming with the saved state{}",
               changes.empty() ? ", exactly where the run left off" : ", after a change of " + changes);
    // Whoever edits the cfg has chosen the rate again.
    if (now.value(kCfgSetting) != saved.value(kCfgSetting)) {
        run.schedule.caution = 1;
        run.divergences = 0;
    }
}

void explain_no_resume(const std::string& end, const RunState& saved, const Job& job,
                       const Machines& machines, const TrainOptions& options) {
    print_note(
        "The run of {} has {}, so there is nothing to resume. Raise that limit to go on, or leave out "
        "-resume to "
        "start anew.",
        to_text(job.checkpoints.path("last")), end);
    const Settings now = describe_run(job, machines, options, options.seed.value_or(saved.schedule.seed));
    if (const std::string changes = describe_changes(job, now, Settings(saved.settings)); !changes.empty())
        print_warning("nothing has been trained since the change of {}", changes);
}

/// With the optimizers of all replicas, or one for all, or none.
std::optional<Start> read_start(const Job& job, const Machines& machines, const TrainOptions& options) {
    const NetSettings& net = job.model.net;
    const uint64_t seed = options.seed ? *options.seed : std::random_device()();
    Start start{.run = {.batch = net.batch(), .schedule = {.seed = seed}},
                .parameters = initial_parameters(job.model, seed)};
    RunState& run = start.run;
    const bool resumes = resumes_last(job, options);
    const std::optional<FineTuning> fine_tuning = resumes ? std::nullopt : plan_fine_tuning(job, options);
    if (net.head_priors || fine_tuning) {
        Diagnostics diagnostics;
        start_heads_at_priors(job.model, job.images, start.parameters, diagnostics);
        // Weights that have the heads take the priors' place.
        if (fine_tuning || !(resumes || holds_whole_model(options.weights, job.model))) diagnostics.report();
    }
    if (options.resume && !resumes)
        print_note("There is no {} to resume, so this is the run's start",
                   to_text(job.checkpoints.path("last")));

    if (fine_tuning) {
        load_for_fine_tuning(*fine_tuning, job, options.weights, start.parameters);
    } else if (const Path weights = resumes ? job.checkpoints.path("last") : options.weights;
               !weights.empty()) {
        const bool clear = options.clear && !resumes;
        std::optional<SavedState> state = clear ? std::nullopt : find_state(weights);
        const uint64_t finished = read_parameters(weights, clear, resumes,
                                                  state ? as_saved(job.model) : job.model, start.parameters);
        const RunState& saved = state ? state->run : run;
        const std::string end = reached_end(finished, saved, net, options);
        // A run that was stopped as its time or its patience ran out has yet to write its result.
        const bool owes_final = resumes && !end.empty() &&
                                !is_past_max_batches(finished, saved, net, options) &&
                                images_in(job.checkpoints.path("final")) != images_in(weights);
        if (resumes && !end.empty() && !owes_final) {
            explain_no_resume(end, saved, job, machines, options);
            return std::nullopt;
        }
        if (!owes_final) require_work(weights, finished, saved, net, options);
        run.iteration = static_cast<int>(finished);
        run.schedule = run.schedule.restarted(run.iteration);
        start.continues_last = !clear && same_file(weights, job.checkpoints.path("last"));
        if (state && start.continues_last) read_earlier(start, job);
        if (state) adopt_state(std::move(*state), start, job, machines, options);
    } else {
        check_frozen_layers(job.model, 0);
    }
    const int replicas = machines.replicas();
    run.schedule = run.schedule.continued(
        net, run.iteration, replicas, rate_scale_for(settled(options.rate_scaling, net.optimizer), replicas));
    run.settings =
        describe_run(job, machines, options, run.schedule.seed).text + describe_files(job, options).text;
    return start;
}

}  // namespace

std::optional<Start> load_start(const Job& job, const Machines& machines, const TrainOptions& options) {
    std::optional<Start> start = Start();
    machines.ranks.together([&] {
        if (machines.ranks.leads()) start = read_start(job, machines, options);
    });
    if (machines.ranks.broadcast(start ? "go" : "").empty() || !start) return std::nullopt;
    if (machines.replicas() > 1) scatter_start(machines, *start);
    return start;
}

}  // namespace stoker
