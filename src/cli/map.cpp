#include "cli/detector_flags.h"
#include "cli/verbs.h"
#include "stoker/base/console.h"
#include "stoker/check/score.h"
#include "stoker/detect/scoring.h"
#include "stoker/eval/report_page.h"

namespace stoker {

int run_map(Command& command) {
    Path data_path, report_folder;
    MapOptions options;
    bool json = false, with_coco = false, skip_unlabelled = false, letter_box = false;
    std::optional<float> thresh;
    command.argument("DATA", data_path, "The .data file, whose `valid` list is measured");
    command.option("points", options.points, {0, 100'000},
                   "Recalls to sample: 0 for the whole curve, 11 for VOC 2007, 101 for COCO");
    command.option("thresh", thresh, {0, 1},
                   "The score above which TP and FP are counted (default: the cfg's thresh, or 0.25)");
    command.option("iou_thresh", options.iou_thresh, {0, 1},
                   "The overlap above which a detection matches a label");
    command.flag("coco", with_coco, "Add COCO's figures: mAP@[.5:.95], and AP by object size");
    command.option("report", report_folder, "Write report.html, which shows the mistakes, into this folder");
    command.flag("json", json, "Print one JSON object in place of the report");
    command.flag("letter_box", letter_box, "Keep the pictures' aspect ratio, whatever the cfg says");
    add_skip_unlabelled(command, skip_unlabelled);
    DetectorFlags network(command);
    const LoaderFlags loader(command);
    command.parse();
    if (options.points == 1) throw UsageError("-points takes 0 for the whole curve, or 2 or more, not 1");

    const Model& model = network.model();
    options.thresh = thresh.value_or(default_threshold(model));
    Diagnostics diagnostics;
    DataFile data = read_data_file(data_path, diagnostics);
    data.skip_unlabelled = skip_unlabelled;
    const std::vector<std::string> names = read_class_names(data, model.classes, diagnostics);
    const ValidationSet set = ValidationSet::load(data, model, diagnostics);
    warn_of_training_images(data, set.images, diagnostics);
    warn_of_raw_weights(network.weights(), model, diagnostics);
    diagnostics.report();
    const bool with_report = !report_folder.empty();
    const Path page = report_folder / "report.html";
    if (with_report) {
        command.inputs().protect(page, "-report");
        prepare_folder(report_folder);
    }

    const Scores scores = [&] {
        Detector detector = network.open(DetectorFlags::Batch::best_for_device, letter_box);
        ProgressBar bar("Images", set.images.size());
        return score_detector(detector, set,
                              {.map = options,
                               .with_coco = with_coco,
                               .with_mistakes = with_report,
                               .cache = loader.cache(),
                               .threads = network.threads(),
                               .loader_threads = loader.threads(),
                               .on_progress = [&](size_t done) { bar.show(done); }});
    }();

    const std::optional<CocoResult>& figures = scores.coco;
    const MapResult result = scores.matches.result();
    if (json) {
        write_text(Stream::out, format_map_json(result, names, figures ? format_coco_json(*figures) : ""));
        write_text(Stream::err, format_labelled_mean(result));
    } else {
        write_text(Stream::out, format_map_report(result, names) + format_labelled_mean(result) +
                                    (figures ? '\n' + format_coco_report(*figures) : ""));
    }
    if (with_report) {
        outputs().write(page,
                        format_report_page({to_text(network.weights().filename()),
                                            to_text(to_path(model.file).filename()), set.images.source(),
                                            set.images, names, scores.matches, scores.mistakes, figures}));
        print_note("The report is in {}", to_text(page));
    }
    return kDone;
}

}  // namespace stoker
