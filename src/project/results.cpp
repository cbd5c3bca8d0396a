#include "project/results.h"

#include <algorithm>
#include <cmath>
#include <exception>
#include <vector>

#include "project/cfg_editor.h"
#include "stoker/base/console.h"
#include "stoker/base/float_environment.h"
#include "stoker/base/outputs.h"
#include "stoker/base/process.h"
#include "stoker/base/progress_bar.h"
#include "stoker/base/text.h"
#include "stoker/eval/evaluator.h"
#include "stoker/eval/mistakes.h"
#include "stoker/eval/report_page.h"
#include "stoker/eval/result_files.h"
#include "stoker/model/onnx_export.h"
#include "stoker/model/weights.h"

namespace stoker {
namespace {

struct Stopped : std::exception {};

/// The detections are kept, as the threshold at which they are to be counted follows from them.
struct Measurement {
    std::vector<Detections> found;
    std::optional<float> threshold;
    CocoResult coco;
};

Measurement measure(Backend& backend, const Model& model, const Parameters& parameters,
                    const ValidationSet& set, const TrainOptions& training, int threads) {
    const KeptFloatEnvironment kept;
    Predictor predictor(backend, model, {.batch = 0});
    predictor.set_parameters(parameters);
    CacheOptions for_one_use = training.cache;
    for_one_use.budget_bytes = 0;
    ImageCache cache(for_one_use);

    Measurement result{.found = std::vector<Detections>(set.images.size())};
    CocoAccumulator coco(model.classes);
    const auto inspect = [&](const ImageOutput& image, const Detections& found) -> FollowUp {
        result.found[image.index] = found;
        return [&coco, judged = CocoAccumulator::judge(
                           image.detect(kResultsRule), set.labels(image.index), image.size(),
                           coco_image_id(set.images, image.index))] { coco.add(judged); };
    };
    ProgressBar progress("Measuring the result", set.images.size());
    const auto on_progress = [&](size_t images) {
        if (training.stop.requested()) throw Stopped();
        progress.show(images);
    };
    const MapAccumulator matches = evaluate_share(predictor, set, cache, {},
                                                  {.map = training.map_options,
                                                   .threads = threads,
                                                   .loader_threads = training.loader_threads,
                                                   .on_progress = on_progress,
                                                   .inspect = inspect});
    result.threshold = choose_threshold(matches, model.classes);
    result.coco = coco.result();
    return result;
}

void write_threshold(const Path& cfg, float threshold) {
    CfgEditor editor(read_text(cfg));
    editor.set(0, "thresh", fmt::format("{:.2f}", threshold),
               "The default for detecting: about the best F1 on the validation images");
    write_file(cfg, editor.text());
}

void print_results(const TrainedProject& project, const MapResult& map, const CocoResult& coco,
                   const Dataset& measured) {
    print_line(
        "\nWeights:   {}\nNetwork:   {}, with a threshold of {:.2f}\nNames:     {}\nONNX:      {}\nReport:   "
        " {}",
        to_text(project.weights), to_text(project.cfg), map.options.thresh, to_text(project.names),
        to_text(project.onnx), to_text(project.report));
    write_text(Stream::out, fmt::format("\n{}{}\n{}", format_map_report(map, project.class_names),
                                        format_labelled_mean(map), format_coco_report(coco)));
    print_line(
        "\nTo detect, give a photo or a folder in place of the last word:\n\n  darknet detector test {} {} "
        "{} {}",
        shell_word(to_text(project.data)), shell_word(to_text(project.cfg)),
        shell_word(to_text(project.weights)), shell_word(measured.image_file(0)));
}

}  // namespace

std::optional<float> choose_threshold(const MapAccumulator& matches, int classes) {
    constexpr double kNearlyBest = 0.98;
    constexpr float kUsual = 0.25F;
    std::vector<float> thresholds;
    for (int percent = 1; percent <= 90; ++percent) thresholds.push_back(static_cast<float>(percent) / 100);
    std::vector<MatchCounts> totals(thresholds.size());
    for (int id = 0; id < classes; ++id) {
        const std::vector<MatchCounts> counts = matches.counts_above(id, thresholds);
        for (size_t i = 0; i < totals.size(); ++i) totals[i] += counts[i];
    }
    const double best = std::ranges::max(totals, {}, &MatchCounts::f1).f1();
    if (best == 0) return std::nullopt;
    std::vector<float> good;
    for (size_t i = 0; i < totals.size(); ++i) {
        if (totals[i].f1() >= kNearlyBest * best) good.push_back(thresholds[i]);
    }
    // A small set may have no false detection at any score, but new photos will.
    const float guarded = std::min(std::floor(100 * good.back() / 2 + 0.01F) / 100, kUsual);
    return std::max(good.front(), guarded);
}

void write_results(Backend& backend, const ResultOptions& options, const TrainOptions& training,
                   TrainedProject& project) {
    Diagnostics diagnostics;  // training has given the warnings
    Model model = parse_model(read_text(project.cfg), to_text(project.cfg), diagnostics, {CfgUse::scoring});
    const DataFile data = read_data_file(training.data, diagnostics);
    if (diagnostics.has_errors()) diagnostics.report();
    project.class_names = read_class_names(data, model.classes, diagnostics);
    const ValidationSet set = ValidationSet::load(data, model, diagnostics);
    if (diagnostics.has_errors()) diagnostics.report();
    const Parameters parameters = read_complete_weights(options.weights, model, ExtraBytes::refuse);

    Measurement measured;
    try {
        measured = measure(backend, model, parameters, set, training, options.threads);
    } catch (const Stopped&) {
        print_note("Training is over. Run the same command again for the results.");
        project.interrupted = true;
        return;
    }
    if (measured.threshold && !(options.keeps_threshold && model.net.thresh)) {
        write_threshold(project.cfg, *measured.threshold);
        model.net.thresh = measured.threshold;
    }
    MapOptions counting = training.map_options;
    counting.thresh = default_threshold(model);
    MapAccumulator matches(model.classes, counting);
    Mistakes mistakes(counting);
    for (size_t image = 0; image < set.images.size(); ++image) {
        const ImageLabels labels = set.labels(image);
        matches.add_image(measured.found[image], labels);
        mistakes.add_image(image, measured.found[image], labels);
    }

    project.weights = Path(project.cfg).replace_extension(".weights");
    project.onnx = Path(project.cfg).replace_extension(".onnx");
    project.report = project.folder / "report.html";
    const OutputRecord record(project.folder);
    record.write(project.weights, read_file(options.weights));
    record.write(project.onnx, export_onnx(model, parameters, {.class_names = project.class_names}));
    record.write(project.report,
                 format_report_page({to_text(project.weights.filename()), to_text(project.cfg.filename()),
                                     set.images.source(), set.images, project.class_names, matches, mistakes,
                                     measured.coco}));
    project.coco = measured.coco;
    if (!data.has_valid) print_warning("there are no validation images, so these figures are too high.");
    print_results(project, project.map.emplace(matches.result()), measured.coco, set.images);
}

}  // namespace stoker
