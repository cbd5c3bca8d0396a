#include "cli/device_flags.h"
#include "cli/loader_flags.h"
#include "cli/verbs.h"
#include "stoker/base/console.h"
#include "stoker/base/stopwatch.h"
#include "stoker/eval/evaluator.h"
#include "stoker/model/weights.h"

namespace stoker {
namespace {

constexpr double kSecondsBetweenNotes = 10;

std::function<void(size_t)> progress_notes(size_t images) {
    return [images, since_note = Stopwatch()](size_t done) mutable {
        if (since_note.seconds() < kSecondsBetweenNotes) return;
        since_note.lap();
        print_note("{} of {} images", done, images);
    };
}

}  // namespace

int run_map(Command& command) {
    Path data_path, cfg, weights;
    EvaluationOptions options;
    bool json = false, ignored = false;
    command.argument("DATA", data_path, "The .data file, whose `valid` list is measured");
    command.argument("CFG", cfg, "The network");
    command.argument("WEIGHTS", weights, "Its weights");
    command.option("points", options.map.points, {0, 100'000},
                   "Recalls to sample: 0 for the whole curve, 11 for VOC 2007, 101 for COCO");
    command.option("thresh", options.map.thresh, {0, 1}, "The score above which TP and FP are counted");
    command.option("iou_thresh", options.map.iou_thresh, {0, 1},
                   "The overlap above which a detection matches a label");
    command.flag("json", json, "Print one JSON object in place of the report");
    const DeviceFlags device(command);
    const LoaderFlags loader(command);
    command.flag("letter_box", ignored, "Accepted; the cfg decides");
    command.flag("dont_show", ignored, "Accepted; no window is ever opened");
    command.parse();
    if (options.map.points == 1) throw UsageError("-points takes 0 for the whole curve, or 2 or more, not 1");
    options.threads = device.threads();
    options.loader_threads = loader.threads();
    CacheOptions cache_options = loader.cache();
    cache_options.budget_bytes = 0;  // Each image is used once.

    const Model model = read_detector(cfg);
    Diagnostics diagnostics;
    const DataFile data = read_data_file(data_path, diagnostics);
    const std::vector<std::string> names = read_class_names(data, model.classes, diagnostics);
    const ValidationSet set = ValidationSet::load(data, model, diagnostics);
    diagnostics.report();
    const Parameters parameters = read_complete_weights(weights, model);

    const std::unique_ptr<Backend> backend = device.open_backend();
    const int batch = backend->info().evaluation_batch;
    Predictor predictor(*backend, model, {.batch = batch, .type = device.inference_type(*backend)});
    predictor.set_parameters(parameters);
    ImageCache cache(cache_options);
    options.on_progress = progress_notes(set.images.size());
    const MapResult result = evaluate(predictor, set, cache, options);
    write_text(Stream::out, json ? format_map_json(result, names) : format_map_report(result, names));
    return kDone;
}

}  // namespace stoker
