#include <iostream>

#include "cli/device_flags.h"
#include "cli/verbs.h"
#include "stoker/base/console.h"
#include "stoker/base/stopwatch.h"
#include "stoker/base/text.h"
#include "stoker/data/eval_loader.h"
#include "stoker/eval/decode.h"
#include "stoker/eval/detection_report.h"
#include "stoker/eval/evaluator.h"
#include "stoker/model/weights.h"

namespace stoker {
namespace {

constexpr const char* kPicture = "predictions.jpg";

struct TestOptions {
    float thresh = 0.25F;
    bool ext_output = false, letter_box = false, save_labels = false;
    Path out;
};

/// Detects in one image after another, and gives each form of output that was asked for.
class ImageTester {
public:
    ImageTester(Predictor& predictor, std::span<const std::string> names, const TestOptions& options)
        : predictor_(predictor), names_(names), options_(options), format_(input_format(predictor.model())) {
        format_.letter_box |= options.letter_box;
    }

    void test(const std::string& file, int frame) {
        const Path path = expand_home(file);
        std::vector<float> input(format_.values());
        const Placement placement = load_network_input(path, format_, input.data());
        const Stopwatch stopwatch;
        const std::vector<HeadOutput>& heads = predictor_.predict(input);
        const double milliseconds = 1000 * stopwatch.seconds();
        const DetectionReport report(detect(predictor_.model(), heads, 0, placement, options_.thresh),
                                     names_);

        write_text(Stream::out, fmt::format("{}: Predicted in {:f} milli-seconds.\n{}", file, milliseconds,
                                            report.listing(placement.original, options_.ext_output)));
        if (!options_.out.empty()) add_frame(report.json_frame(frame, file));
        if (options_.save_labels) write_file(label_path_for(path), report.labels());
        Image picture = load_image(path).image;
        report.draw(picture.mutable_view());
        save_image(picture.view(), kPicture);
    }

    void finish() const {
        if (!options_.out.empty()) write_file(options_.out, json_frames(frames_));
    }

private:
    /// The file is kept up to date, in a twentieth of the time, so that Ctrl-C loses little.
    void add_frame(std::string frame) {
        frames_.push_back(std::move(frame));
        if (since_write_.seconds() < write_interval_ || is_stream(options_.out)) return;
        since_write_.lap();
        finish();
        write_interval_ = 20 * since_write_.lap();
    }

    Predictor& predictor_;
    std::span<const std::string> names_;
    const TestOptions& options_;
    InputFormat format_;
    std::vector<std::string> frames_;
    Stopwatch since_write_;
    double write_interval_ = 0;
};

std::optional<std::string> ask_for_path() {
    write_text(Stream::out, "Enter Image Path: ");
    for (std::string line; std::getline(std::cin, line);) {
        const std::string path(trim(normalize_text(line)));
        if (!path.empty()) return path;
    }
    return std::nullopt;
}

/// One bad image must not cost the results of a long list, so it fails the run only at the end.
ExitStatus test_paths_from_input(ImageTester& tester) {
    ExitStatus status = kDone;
    for (int frame = 1; const std::optional<std::string> path = ask_for_path(); ++frame) {
        try {
            tester.test(*path, frame);
        } catch (const Error& error) {
            print_note("error: {}", error.what());
            status = kFault;
        }
    }
    return status;
}

}  // namespace

int run_test(Command& command) {
    Path data_path, cfg, weights, image;
    TestOptions options;
    bool dont_show = false;
    command.argument("DATA", data_path, "The .data file, for the names of the classes");
    command.argument("CFG", cfg, "The network");
    command.argument("WEIGHTS", weights, "Its weights");
    command.argument("IMAGE", image, "The picture; without it, paths are read from standard input", false);
    command.option("thresh", options.thresh, {0, 1}, "The score that a detection must pass");
    command.flag("ext_output", options.ext_output, "Also print each box, in pixels");
    command.option("out", options.out, "Write all detections to this JSON file");
    command.flag("letter_box", options.letter_box, "Keep the picture's aspect ratio, whatever the cfg says");
    command.flag("save_labels", options.save_labels, "Overwrite each image's label file with what is found");
    const DeviceFlags device(command);
    command.flag("dont_show", dont_show, "Accepted; no window is ever opened");
    command.parse();

    const Model model = read_detector(cfg);
    Diagnostics diagnostics;
    const DataFile data = read_data_file(data_path, diagnostics);
    const std::vector<std::string> names = read_class_names(data, model.classes, diagnostics);
    diagnostics.report();
    const Parameters parameters = read_complete_weights(weights, model);
    if (!options.out.empty() && !is_stream(options.out))
        const AtomicFile proof_that_it_can_be_written(options.out);

    const std::unique_ptr<Backend> backend = device.open_backend();
    Predictor predictor(*backend, model, {.type = device.inference_type(*backend)});
    predictor.set_parameters(parameters);
    ImageTester tester(predictor, names, options);
    ExitStatus status = kDone;
    if (image.empty()) {
        status = test_paths_from_input(tester);
    } else {
        tester.test(to_text(image), 1);
    }
    tester.finish();
    return status;
}

}  // namespace stoker
