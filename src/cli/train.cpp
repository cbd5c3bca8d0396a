#include <thread>

#include "cli/loader_flags.h"
#include "cli/project_flags.h"
#include "cli/replica_flags.h"
#include "cli/signals.h"
#include "cli/verbs.h"
#include "stoker/base/console.h"
#include "stoker/base/system.h"
#include "stoker/cli/console.h"
#include "stoker/project/train_folder.h"
#include "stoker/train/trainer.h"

namespace stoker {
namespace {

/// Open MPI binds each rank to one core unless it is told not to, which starves the loader.
void warn_of_binding(const Ranks& ranks) {
    const int share = static_cast<int>(std::thread::hardware_concurrency()) / ranks.local_size();
    if (ranks.size() == 1 || 2 * usable_cores() > share) return;
    print_warning(
        "this rank may use {} of the {} cores that are its share. Give mpirun `--bind-to none`, or srun "
        "`--cpus-per-task`.",
        usable_cores(), share);
}

double parse_time(const std::string& text) {
    if (const std::optional<double> seconds = parse_duration(text)) return *seconds;
    throw UsageError(
        fmt::format("-time takes a time with its unit, such as 90s, 30m or 1h30m, and not '{}'", text));
}

/// With a `project`, which is then made first, the options need no cfg.
int train_on(Ranks& ranks, const ReplicaFlags& replicas, const std::optional<ProjectOptions>& project,
             TrainOptions options) {
    silence_console(!ranks.leads());
    options.sync = replicas.sync(ranks);
    try {
        constexpr double kLeastForStart = 600;
        ranks.set_timeout(std::max(kLeastForStart, options.sync.timeout));
        const OpenDevices devices = replicas.open(ranks);
        warn_of_binding(ranks);
        options.type = devices.type;
        const Machines machines{devices.backends, ranks};
        const bool interrupted = project ? train_folder(machines, *project, options).interrupted
                                         : train(machines, options).interrupted;
        return interrupted ? kInterrupted : kDone;
    } catch (const SharedError& error) {
        if (ranks.size() == 1) throw;
        // Before the ranks part: a launcher kills the others once one has ended in failure.
        print_note("error: {}", error.what());
        return kFault;
    } catch (const std::exception& error) {
        if (ranks.size() == 1) throw;
        abandon_run(ranks, error.what());
    }
}

}  // namespace

int run_train(Command& command) {
    TrainOptions options;
    std::optional<int> chart_port;
    std::string scaling = "auto", time;
    command.argument("DATA", options.data, "The .data file or, as anywhere, a data set's folder");
    command.argument("CFG", options.cfg, "The network; without it, a project is made and all is chosen",
                     false);
    command.argument("WEIGHTS", options.weights,
                     "A backbone or a detector to start from, or a checkpoint to resume", false);
    command.option("weights_names", options.weights_names,
                   "The class names that WEIGHTS were trained with; looked for beside them");
    command.flag("clear", options.clear, "Start at iteration 0, whatever the weights have seen");
    command.flag("resume", options.resume, "Go on from the last checkpoint, if there is one");
    command.flag("strict", options.strict, "Refuse to train if the check of the input finds anything");
    add_skip_unlabelled(command, options.skip_unlabelled);
    command.option("save_weights", options.save_weights, {1, INT_MAX},
                   "Iterations between numbered checkpoints");
    command.option("backup", options.backup, "The folder for checkpoints, in place of the .data file's");
    command.option("seed", options.seed,
                   "The same seed and -threads give the same weights (default: random, and printed)");
    command.option("stop_at", options.stop_at, {1, INT_MAX},
                   "Stop and save after this iteration; the schedule is unchanged");
    command.flag("map", options.map, "Measure mAP during training and keep the best weights");
    command.option("patience", options.patience, {1, INT_MAX},
                   "End the run after so many mAP checks without a gain; implies -map");
    command.option("time", time, "90s|30m|1h30m", "Fit the schedule to this time, in place of max_batches");
    command.option("mAP_epochs", options.map_epochs, {0, 1e6F},
                   "Epochs between mAP checks; at least 100 iterations");
    command.option("thresh", options.map_options.thresh, {0, 1},
                   "The score above which mAP reports count TP and FP");
    command.option("iou_thresh", options.map_options.iou_thresh, {0, 1},
                   "The overlap at which a detection matches a label");
    command.flag("strict_memory", options.strict_memory,
                 "Fail, rather than raise subdivisions, if memory is short");
    command.flag("show_imgs", options.show_images, "Save the first augmented samples as aug_*.jpg");
    command.option("mjpeg_port", chart_port, {-1, 65535}, "Serve the chart on this port");
    command.option("bind", options.chart_address, "ADDRESS", "The address to serve the chart on");
    command.choice("lr_scale", scaling, {"auto", "linear", "sqrt", "none"},
                   "How the rate grows with the replicas; auto is sqrt for AdamW, else linear");
    const ProjectFlags project_flags(command, ProjectFlags::Verb::train);
    const ReplicaFlags replicas(command);
    const LoaderFlags loader(command);
    const LoaderDeviceFlags loader_device(command);

    command.parse();

    std::optional<ProjectOptions> project;
    if (options.cfg.empty()) {
        if (!options.backup.empty())
            throw UsageError(
                "without a CFG the checkpoints go into the project, so give -out in place of -backup");
        project = project_flags.options();
        project->source = options.data;
        project->skip_unlabelled = options.skip_unlabelled;
        project->threads = replicas.threads();
    } else {
        project_flags.refuse();
    }
    if (chart_port >= 0) options.chart_port = chart_port;
    options.rate_scaling = scaling == "linear" ? RateScaling::linear
                           : scaling == "sqrt" ? RateScaling::sqrt
                           : scaling == "none" ? RateScaling::none
                                               : RateScaling::automatic;
    if (!time.empty()) options.seconds = parse_time(time);
    options.map = options.map || options.patience.has_value();
    options.verbose = command.verbose();
    options.loader_threads = loader.threads();
    options.loader_device = loader_device.device();
    options.device_cache_bytes = loader_device.cache_bytes();
    options.cache = loader.cache();
    options.output_folder = ".";
    options.stop = StopToken(stop_signalled);
    options.on_start =
        catch_stop_signals;  // until then there is nothing to save, and Ctrl-C ends the process
    survive_failed_writes();
    return train_on(*join_ranks(), replicas, project, options);
}

}  // namespace stoker
