#include <random>

#include "cli/device_flags.h"
#include "cli/loader_flags.h"
#include "cli/verbs.h"
#include "stoker/base/console.h"
#include "stoker/train/trainer.h"

namespace stoker {

int run_train(Command& command) {
    TrainOptions options;
    std::optional<uint64_t> seed;
    command.argument("DATA", options.data, "The .data file");
    command.argument("CFG", options.cfg, "The network");
    command.argument("WEIGHTS", options.weights, "A backbone to start from, or a checkpoint to resume",
                     false);
    command.flag("clear", options.clear, "Start at iteration 0, whatever the weights have seen");
    command.option("backup", options.backup, "The folder for checkpoints, in place of the .data file's");
    command.option("seed", seed,
                   "The same seed and -threads give the same weights (default: random, and printed)");
    command.option("stop_at", options.stop_at, {1, INT_MAX},
                   "Stop and save after this iteration; the schedule is unchanged");
    command.flag("map", options.map, "Measure mAP during training and keep the best weights");
    command.option("mAP_epochs", options.map_epochs, {0, 1e6F},
                   "Epochs between mAP checks; at least 100 iterations");
    command.option("thresh", options.map_options.thresh, {0, 1},
                   "The score above which mAP reports count TP and FP");
    command.option("iou_thresh", options.map_options.iou_thresh, {0, 1},
                   "The overlap at which a detection matches a label");
    command.flag("strict_memory", options.strict_memory,
                 "Fail, rather than raise subdivisions, if memory is short");
    command.flag("show_imgs", options.show_images, "Save the first augmented samples as aug_*.jpg");
    command.flag("verbose", options.verbose, "Also print the layers, and each head's figures");
    const DeviceFlags device(command);
    const LoaderFlags loader(command);

    // These stand in many scripts, and change no result.
    bool ignored = false;
    std::optional<int> points;
    std::optional<int> chart_port;
    Path chart;
    command.flag("dont_show", ignored, "Accepted; no window is ever opened");
    command.flag("ext_output", ignored, "Accepted; it has no effect on training");
    command.flag("letter_box", ignored, "Accepted; the cfg decides");
    command.option("points", points, {0, INT_MAX}, "Accepted; training measures the whole curve");
    command.option("mjpeg_port", chart_port, {-1, 65535}, "Accepted; no chart is served");
    command.option("chart", chart, "Accepted; no chart is drawn");
    command.parse();
    if (chart_port || !chart.empty())
        print_warning("this version draws no chart, so -mjpeg_port and -chart do nothing");

    options.seed = seed ? *seed : std::random_device()();
    options.loader_threads = loader.threads();
    options.cache = loader.cache();
    const std::unique_ptr<Backend> backend = device.open_backend();
    options.type = device.training_type(*backend);
    return train(*backend, options) == TrainOutcome::interrupted ? kInterrupted : kDone;
}

}  // namespace stoker
