#include "cli/bench_inference.h"
#include "cli/bench_report.h"
#include "cli/loader_flags.h"
#include "cli/replica_flags.h"
#include "cli/verbs.h"
#include "stoker/base/console.h"
#include "stoker/config/data_file.h"
#include "stoker/model/weights.h"
#include "stoker/train/device_loader_bench.h"
#include "stoker/train/memory_fit.h"
#include "stoker/train/stated_classes.h"
#include "stoker/train/time_compute.h"

namespace stoker {
namespace {

/// The share of the loader's rate at which a stand-in for a GPU takes batches.
constexpr double kPace = 0.8;

Dataset load_training_set(const Path& data_path, const Model& model, bool skip_unlabelled) {
    Diagnostics diagnostics;
    DataFile data = read_data_file(data_path, diagnostics);
    data.skip_unlabelled = skip_unlabelled;
    Dataset images = Dataset::load(
        data, data.train, {.classes = model.classes, .for_training = true, .class_map = model.class_map},
        diagnostics);
    diagnostics.report();
    return images;
}

/// A few seconds of a multi-scale run would see one size by chance. This fixes the typical one, and keeps
/// the cached images as large as the real run has them.
void fix_input_size(Model& model, CacheOptions& cache) {
    const SizeSchedule sizes{{model.net.width, model.net.height}, model.net.augment};
    const Size typical = sizes.typical();
    cache.decode_scale *= static_cast<float>(sizes.largest().width) / typical.width;
    model = model.resized(typical.width, typical.height);
    model.net.augment.random = 0;
    model.net.augment.size_start = 1;
}

void measure_loader(LoaderBench& bench, int threads, BenchReport& report) {
    report.images_used = bench.dataset().size();
    report.first_pass = bench.first_pass();
    report.second_pass = bench.second_pass();
    std::vector<int> counts = thread_counts_up_to(threads > 0 ? threads : usable_cores());
    counts.back() = threads;  // The last is the run's own setting, which may be automatic.
    for (const int count : counts) report.cold.push_back(bench.cold(count));
    for (const int count : counts) report.warm.push_back(bench.warm(count));
    report.paced = bench.paced(report.loader().threads, kPace * report.loader().images_per_second());
    report.cache = bench.cache().stats();
}

/// A part of a large set gets the same part of the device's budget, as it does of the cache's.
uint64_t device_budget(const Backend& backend, const LoaderOptions& loading, const GroupOptions& options,
                       double share) {
    const size_t free = backend.free_memory();
    const uint64_t most = DeviceLoader::automatic_budget(
        backend, loading, free - std::min(free, options.reserved_device_bytes));
    return static_cast<uint64_t>(
        share * static_cast<double>(std::min(most, options.device_cache_bytes.value_or(most))));
}

/// Nothing if the loader cannot run on these devices, and need not.
std::optional<LoaderMeasurement> measure_on_device(const Machines& machines, LoaderBench& bench,
                                                   const LoaderOptions& loading, const GroupOptions& options,
                                                   double seconds) {
    const bool forced = options.loader_device == LoaderDevice::cuda;
    if (const std::string why_not = DeviceLoader::why_not(machines.backends, options.loader_device);
        !why_not.empty()) {
        if (forced) fail("-loader_device cuda cannot be used, as {}", why_not);
        return std::nullopt;
    }
    print_note("Measuring the loader on the GPU");
    try {
        return measure_device_loader(*machines.backends[0], bench, loading, options.device_cache_bytes,
                                     seconds);
    } catch (const Error& error) {
        if (forced) throw;
        print_warning("{}", error.what());
        return std::nullopt;
    }
}

/// The loader and these replicas together.
LoaderMeasurement measure_together(const Machines& machines, Model model, LoaderBench& bench,
                                   GroupOptions options, LoaderDevice painter, double seconds) {
    options.loader_device = painter;
    // Start past the first pass, with a rate of 0, so that nothing can diverge.
    options.finished_iterations = static_cast<int>(bench.dataset().size());
    model.net.schedule = {.max_batches = INT_MAX};
    ReplicaGroup group(machines, model, initial_parameters(model, options.seed), bench.dataset(),
                       bench.cache(), options);
    const int steps = machines.replicas() > 1 ? options.sync.every : 1;
    const int settling_steps = 2 * machines.backends[0]->info().steps_ahead + 1;
    const auto iterate = [&] {
        group.run_round([](int iteration, int) { return StepValues{.iteration = iteration}; });
    };
    if (painter == LoaderDevice::cuda) fill_devices(*group.device_loader(), iterate, seconds);
    const LoaderMeasurement result =
        measure_consumer(group.loader(), steps * machines.replicas() * model.net.batch(), iterate,
                         (settling_steps + steps - 1) / steps, seconds);
    group.drain();
    return result;
}

ComputeBench measure_compute(const Machines& machines, const Model& model, LoaderBench& bench,
                             const GroupOptions& options, bool device_paints, double seconds) {
    Backend& first = *machines.backends[0];
    ComputeBench result{fmt::format("{} in {}", first.info().name, name_of(options.type)),
                        time_compute(first, model, options.type, seconds)};
    result.on_host = measure_together(machines, model, bench, options, LoaderDevice::cpu, seconds);
    if (device_paints) {
        result.on_device = measure_together(machines, model, bench, options, LoaderDevice::cuda, seconds);
        result.device_paints = options.loader_device == LoaderDevice::cuda ||
                               result.on_host.waited_share > WaitWatch::kTolerableShare;
    }
    const LoaderDevice painter = result.device_paints ? LoaderDevice::cuda : LoaderDevice::cpu;
    for (const int count : thread_counts_up_to(machines.replicas())) {
        const Machines some{machines.backends.first(count), machines.ranks};
        result.scaling.push_back({count, count < machines.replicas()
                                             ? measure_together(some, model, bench, options, painter, seconds)
                                         : result.on_device && result.device_paints ? *result.on_device
                                                                                    : result.on_host});
    }
    return result;
}

}  // namespace

int run_bench(Command& command) {
    Path data_path, cfg;
    float seconds = 3, target = 0;
    bool loader_only = false, profile = false, json = false, skip_unlabelled = false;
    std::optional<uint64_t> seed;
    std::optional<int> inference;
    command.argument("DATA", data_path, "The .data file, whose `train` list is loaded");
    command.argument("CFG", cfg, "The network");
    command.option("seconds", seconds, {0.01F, 3600},
                   "The length of each measurement; the first pass may take ten times that");
    command.option("target", target, {0, 1e9F},
                   "The images/s to count the loader's cores for; 0 is the training step's");
    command.flag("loader_only", loader_only, "Leave out the training step");
    command.flag("profile", profile, "Time each layer of the training step, in each direction");
    command.option("inference", inference, {1, 1024}, "Time only the forward pass, on batches of this size");
    command.flag("json", json, "Print one JSON object in place of the report");
    command.option("seed", seed, "The seed of the order and the augmentation (default: 0)");
    add_skip_unlabelled(command, skip_unlabelled);
    const ReplicaFlags replicas(command);
    const LoaderFlags loader(command);
    const LoaderDeviceFlags loader_device(command);
    command.parse();
    if (profile && loader_only)
        throw UsageError(
            "-profile times the training step, which -loader_only leaves out. Give one of the two.");
    if (inference && (profile || loader_only))
        throw UsageError("-inference times nothing else, so it goes with neither -profile nor -loader_only.");
    Ranks alone;
    GroupOptions options{.seed = seed.value_or(0),
                         .loader_threads = loader.threads(),
                         .sync = replicas.sync(alone),
                         .loader_device = loader_device.device(),
                         .device_cache_bytes = loader_device.cache_bytes()};
    CacheOptions cache = loader.cache();

    Model model = read_detector(
        cfg, {inference ? CfgUse::detection : CfgUse::training, [&] { return stated_classes(data_path); }});
    if (inference) {
        const OpenDevices devices = replicas.open(alone);
        write_text(Stream::out, bench_inference(*devices.backends[0], model,
                                                {.batch = *inference, .type = devices.type}, seconds, json));
        return kDone;
    }
    const Dataset images = load_training_set(data_path, model, skip_unlabelled);
    const OpenDevices devices = replicas.open(alone);
    const Machines machines{devices.backends, alone};
    options.type = devices.type;
    const size_t device_bytes = loader_only ? 0 : fit_to_memory(machines, model, {.type = options.type});
    cache.reserved_bytes = (devices.backends[0]->info().is_host ? machines.replicas() * device_bytes : 0) +
                           Loader::ring_bytes(loader_options(machines, model, options));
    fix_input_size(model, cache);

    const NetSettings& net = model.net;
    BenchReport report{.images = images.size(),
                       .input = {net.width, net.height},
                       .batch = net.batch(),
                       .max_batches = net.schedule.max_batches,
                       .wanted_rate = target};
    print_note("Measuring the loader");
    const LoaderOptions loading = loader_options({machines.backends.first(1), alone}, model, options);
    LoaderBench bench(images, cache, loading, seconds);
    measure_loader(bench, options.loader_threads, report);
    options.reserved_device_bytes = device_bytes;
    options.device_cache_bytes =
        device_budget(*devices.backends[0], loading, options,
                      static_cast<double>(report.images_used) / static_cast<double>(report.images));
    report.on_device = measure_on_device(machines, bench, loading, options, seconds);
    if (!loader_only) {
        print_note("Measuring the training step");
        report.compute =
            measure_compute(machines, model, bench, options, report.on_device.has_value(), seconds);
    }
    if (profile) {
        print_note("Profiling the training step");
        report.profile = measure_profile(*machines.backends[0], model, options.type, seconds);
    }
    write_text(Stream::out, json ? format_bench_json(report) : format_bench_text(report));
    return kDone;
}

}  // namespace stoker
