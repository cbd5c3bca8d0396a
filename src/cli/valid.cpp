#include "cli/detector_flags.h"
#include "cli/verbs.h"
#include "stoker/base/console.h"
#include "stoker/base/text.h"
#include "stoker/check/score.h"
#include "stoker/config/data_file.h"
#include "stoker/eval/result_files.h"

namespace stoker {
namespace {

bool asks_for_coco(const DataFile& data, const Dataset& images, Diagnostics& diagnostics) {
    if (data.eval_where.line == 0) return images.layout() == Layout::coco;
    const std::string form = lower_case(data.eval);
    if (form == "kitti" || form == "bdd" || form == "imagenet") {
        diagnostics.error(data.eval_where, "eval={} is not supported. Use voc or coco.", data.eval);
    } else if (form != "coco" && form != "voc") {
        diagnostics.warn(data.eval_where, "eval={} is neither voc nor coco. As in Darknet, voc is used.",
                         data.eval);
    }
    return form == "coco";
}

}  // namespace

int run_valid(Command& command) {
    Path data_path;
    std::string name;
    bool coco = false;
    command.argument("DATA", data_path,
                     "The .data file: `valid` lists the images, and `results` is the folder");
    command.option("out", name, "NAME", "In place of comp4_det_test_ or coco_results");
    command.flag("coco", coco, "Write COCO's JSON, whatever `eval` says");
    SkippedClasses skipped(command);
    DetectorFlags network(command, CfgUse::detection);
    const LoaderFlags loader(command);
    command.parse();

    const Model& model = network.model();
    skipped.read(model);
    Diagnostics diagnostics;
    const DataFile data = read_data_file(data_path, diagnostics);
    const std::vector<std::string> names = read_class_names(data, model.classes, diagnostics);
    const Dataset images =
        Dataset::load(data, data.valid, {.classes = model.classes, .images_only = true}, diagnostics);
    coco = coco || asks_for_coco(data, images, diagnostics);
    const Path folder = data.results.output_folder(diagnostics);
    if (data.is_darknet || data.has_valid) warn_of_training_images(data, images, diagnostics);
    warn_of_raw_weights(network.weights(), model, diagnostics);
    diagnostics.report();

    Detector detector = network.open(DetectorFlags::Batch::best_for_device);
    if (name.empty()) name = coco ? "coco_results" : "comp4_det_test_";
    const Path target = folder / to_path(coco ? name + ".json" : name);
    prepare_folder(target.parent_path());
    const std::unique_ptr<ResultFiles> files =
        coco ? make_coco_results(target, images, model.classes) : make_voc_results(target, images, names);
    for (const Path& file : files->paths()) command.inputs().protect(file, "`valid`");

    DetectionRule rule = kResultsRule;
    rule.skipped_classes = skipped.classes();
    const Stopwatch watch;
    size_t unreadable = 0;
    PassSetup pass(network, loader, images);
    pass.options.request = rule.request();
    run_pass(detector.predictor(), input_format(model), images, pass.cache, pass.options,
             [&](const ImageOutput& image) -> FollowUp {
                 const Detections found = image.detect(rule);
                 return [&, texts = files->format(image.index, image.size(), found)] {
                     files->append(texts);
                     unreadable += !image.placement;
                 };
             });
    files->commit(outputs());
    if (unreadable > 0)
        print_warning("{} of {} images could not be read, and have no results", unreadable, images.size());
    print_note("The results are in {}{}", to_text(target), coco ? "" : "*.txt");
    print_note("Total Detection Time: {:f} Seconds", watch.seconds());
    return kDone;
}

}  // namespace stoker
