#include "stoker/detect/calibrate.h"

#include <fmt/format.h>

#include "cli/loader_flags.h"
#include "cli/verbs.h"
#include "stoker/base/console.h"
#include "stoker/base/progress_bar.h"
#include "stoker/check/score.h"
#include "stoker/detect/scoring.h"
#include "stoker/model/convolution_layer.h"
#include "stoker/model/weights.h"

namespace stoker {
namespace {

void print_layers(const Model& model, const Calibration& calibration) {
    const std::vector<LayerQuantization> plan = plan_quantization(model, calibration);
    std::vector<size_t> sensitive, no_faster;
    size_t convolutions = 0;
    for (size_t index = 0; index < plan.size(); ++index) {
        if (model.layers[index].as<ConvolutionLayer>() == nullptr) continue;
        ++convolutions;
        if (!plan[index].is_integer)
            (calibration.layers[index].stays_float ? sensitive : no_faster).push_back(index);
    }
    print_line("{} of {} convolutions run in INT8.", convolutions - sensitive.size() - no_faster.size(),
               convolutions);
    if (!sensitive.empty())
        print_line("These layers lose too much, and stay in fp32: {}", fmt::join(sensitive, ", "));
    if (!no_faster.empty())
        print_line("These layers would be no faster, and stay in fp32: {}", fmt::join(no_faster, ", "));
}

}  // namespace

int run_calibrate(Command& command) {
    Path data_path, cfg, weights;
    CalibrationOptions options;
    std::optional<int> threads;
    std::string device = "cpu";
    bool letter_box = false, no_map = false, skip_unlabelled = false;
    command.argument("DATA", data_path, "The .data file: `train` is calibrated on, and `valid` is measured");
    command.argument("CFG", cfg, "The network");
    command.argument("WEIGHTS", weights, "Its weights; the result is written beside them, as WEIGHTS.int8");
    command.option("images", options.images, {1, 10'000}, "The most training images to use");
    command.option("tolerance", options.tolerance, {0, 1},
                   "A layer stays in fp32 if it alone makes the detections drift more than this");
    command.flag("no_map", no_map, "Do not measure the mAP before and after");
    command.flag("letter_box", letter_box, "Keep the pictures' aspect ratio, whatever the cfg says");
    command.option("threads", threads, {1, 1024},
                   "CPU compute threads (default: the cores that this process may use)");
    command.choice("device", device, {"auto", "cpu"}, "INT8 is for the CPU, so both mean that");
    add_skip_unlabelled(command, skip_unlabelled);
    command.parse();
    options.threads = threads.value_or(0);

    const Model model = with_options(read_detector(cfg, {CfgUse::scoring}), {.letter_box = letter_box});
    Diagnostics diagnostics;
    DataFile data = read_data_file(data_path, diagnostics);
    data.skip_unlabelled = skip_unlabelled;
    const Dataset images = Dataset::load(data, data.train, {.images_only = true}, diagnostics);
    std::optional<ValidationSet> set;
    if (!no_map && !diagnostics.has_errors()) {
        set = ValidationSet::load(data, model, diagnostics);
        warn_of_training_images(data, set->images, diagnostics);
    }
    warn_of_raw_weights(weights, model, diagnostics);
    diagnostics.report();
    const Parameters parameters = read_complete_weights(weights, model);
    command.inputs().protect(calibration_path(weights), "calibrate");
    prepare_folder(std::filesystem::absolute(weights).parent_path());

    const Calibrated result = calibrate(model, parameters, images, options);
    write_calibration(weights, model, parameters, result.calibration);
    print_line("Calibrated on {} image{} of {}. The detections drift by {:.3f}.", result.images,
               result.images == 1 ? "" : "s", images.source(), result.drift);
    print_layers(model, result.calibration);
    if (set && set->images.truth_count() > 0) {
        const auto map_with = [&](CalibrationSource int8) {
            const DeviceOptions cpu{.kind = DeviceKind::cpu, .threads = options.threads};
            Detector detector(model, parameters, {.device = cpu, .batch = 0, .int8 = std::move(int8)});
            ProgressBar bar("Images", set->images.size());
            const ScoringOptions scoring{.threads = options.threads,
                                         .on_progress = [&](size_t done) { bar.show(done); }};
            return score_detector(detector, *set, scoring).matches.result().map;
        };
        const double before = map_with({}), after = map_with(calibration_for(weights));
        print_line("mAP@0.50 on {} images: {:.4f} in fp32, {:.4f} in INT8 ({:+.4f})", set->images.size(),
                   before, after, after - before);
    }
    print_line("Wrote {}. Add -quantized to `test`, `demo`, `map` or `valid` to use it.",
               to_text(calibration_path(weights)));
    return kDone;
}

}  // namespace stoker
