#include <optional>
#include <string>
#include <vector>

#include "cli/detector_flags.h"
#include "cli/signals.h"
#include "cli/test_output.h"
#include "cli/verbs.h"
#include "stoker/base/console.h"
#include "stoker/base/file_system.h"
#include "stoker/base/paths.h"
#include "stoker/base/streams.h"
#include "stoker/base/text.h"
#include "stoker/eval/result_names.h"

namespace stoker {
namespace {

/// With fewer pictures, a last batch that is not full would cost more than batches save.
constexpr size_t kFewestForBatches = 32;

/// Takes pictures from their files to their outputs.
class Tester {
public:
    Tester(Detector& detector, const FilePassOptions& options, TestOutput& output)
        : detector_(detector), options_(options), output_(output) {}

    /// `names` are those of the results in -out_dir, if there is one.
    void test(std::span<const std::string> files, std::span<const std::string> names, size_t first_frame,
              ProgressBar* bar = nullptr) {
        detect_in_files(detector_, files, options_, [&](DetectedFile picture) -> FollowUp {
            const size_t index = picture.index;
            const std::string name = names.empty() ? "" : names[index];
            return [bar, index,
                    write = output_.take(std::move(picture), files[index], name, first_frame + index)] {
                write();
                if (bar != nullptr) bar->show(index + 1);
            };
        });
    }

private:
    Detector& detector_;
    const FilePassOptions& options_;
    TestOutput& output_;
};

std::optional<std::string> ask_for_path() {
    write_text(Stream::out, "Enter Image Path: ");
    while (const std::optional<std::string> line = read_utf8_line(stdin)) {
        std::string path(trim(normalize_text(*line)));
        // A file that is dragged into a terminal arrives in quotes.
        if (path.size() > 2 && (path[0] == '"' || path[0] == '\'') && path.back() == path[0])
            path = path.substr(1, path.size() - 2);
        if (!path.empty()) return path;
    }
    return std::nullopt;
}

/// Each picture is done before the next path is read, as a program may wait for its answer.
void test_paths_from_input(Tester& tester, TestOutput& output, ResultNames* result_names) {
    for (size_t frame = 1; const std::optional<std::string> path = ask_for_path(); ++frame) {
        const PictureList one{{*path}};
        std::vector<std::string> names;
        try {
            output.protect_picture(*path);
            if (result_names != nullptr) names = result_names->assign(one);
        } catch (const Error& error) {
            output.report_fault(error.what());
            continue;
        }
        tester.test(one.files, names, frame);
    }
}

void add_output_flags(Command& command, TestOptions& options, bool& no_pictures) {
    command.output("out", options.json,
                   "Write all detections to this JSON file; -out_dir takes the pictures");
    command.option("out_dir", options.results.folder,
                   "Write the pictures with their boxes to this folder, in place of predictions.jpg");
    command.flag("save_labels", options.save_labels,
                 "Write Darknet's labels: as a new set in -out_dir, or else to each picture's label file");
    command.flag("save_crops", options.results.crops,
                 "Write each object's picture to crops/CLASS in -out_dir");
    command.flag("save_coco", options.results.coco, "Write COCO's JSON to detections.json in -out_dir");
    command.flag("save_csv", options.results.csv, "Write a table to detections.csv in -out_dir");
    command.flag("no_pictures", no_pictures, "Draw no pictures");
}

void check_outputs(const Command& command, const TestOptions& options) {
    for (const char* flag : {"save_crops", "save_coco", "save_csv"}) {
        if (command.given(flag) && !options.has_folder())
            throw UsageError(fmt::format("-{} needs a folder to write to. Add -out_dir DIR.", flag));
    }
    if (file_info(options.results.folder).kind == FileKind::file)
        throw UsageError(
            fmt::format("-out_dir needs a folder, and {} is a file", to_text(options.results.folder)));
    for (const Path& table : options.results.tables()) {
        if (command.inputs().names(table))
            throw UsageError(fmt::format(
                "-out_dir would write to {}, which is an input. Give it another folder.", to_text(table)));
        if (!options.json.empty() && real_path(table) == real_path(options.json))
            throw UsageError(fmt::format("-out and -out_dir would both write to {}. Give -out another name.",
                                         to_text(table)));
    }
}

int test_images(Command& command, bool takes_data, float usual_threshold) {
    TestOptions options;
    bool no_pictures = false;
    std::vector<Path> sources;
    const NameFlags name_flags(command, takes_data);
    DetectionFlags detection(command, usual_threshold);
    add_output_flags(command, options, no_pictures);
    DetectorFlags network(command, CfgUse::detection);
    command.arguments("IMAGES", sources,
                      "Pictures, folders and .txt lists; without any, paths are read from standard input");
    command.parse();
    check_outputs(command, options);

    const Model& model = network.model();
    FilePassOptions pass{.rule = detection.rule(model), .stop = StopToken(stop_signalled)};
    pass.rule.wants_near_miss = true;
    const std::vector<std::string> names = name_flags.read(model);
    options.one_by_one = sources.empty() || (sources.size() == 1 && !holds_pictures(sources[0]));
    options.threshold = pass.rule.score_above;
    options.ext_output = detection.ext_output();
    options.results.style = detection.style();
    options.results.pictures = !no_pictures;
    pass.with_pixels = options.needs_pixels();

    const PictureList pictures = list_pictures(sources);
    ResultNames result_names(options.results.folder);
    const std::vector<std::string> assigned =
        options.has_folder() ? result_names.assign(pictures) : std::vector<std::string>();
    if (!sources.empty() && pictures.files.empty()) {
        for (const std::string& fault : pictures.faults) print_note("error: {}", fault);
        if (pictures.faults.empty()) fail("there is no picture to detect in");
        return kFault;
    }
    const bool in_batches = model.net.augment.tile || pictures.files.size() >= kFewestForBatches;
    Detector detector =
        network.open(in_batches ? DetectorFlags::Batch::best_for_device : DetectorFlags::Batch::one_image,
                     detection.letter_box());
    TestOutput output(options, model, names, command.inputs());
    for (const std::string& fault : pictures.faults) output.report_fault(fault);

    Tester tester(detector, pass, output);
    if (sources.empty()) {
        test_paths_from_input(tester, output, options.has_folder() ? &result_names : nullptr);
    } else if (options.one_by_one) {
        output.protect_picture(pictures.files[0]);
        tester.test(pictures.files, assigned, 1);
    } else {
        catch_stop_signals();
        ProgressBar bar("Pictures", pictures.files.size());
        tester.test(pictures.files, assigned, 1, &bar);
    }
    output.finish();
    if (stop_signalled) {
        print_note("Stopped after {} of {} pictures", output.pictures(), pictures.files.size());
        return kInterrupted;
    }
    return output.faults() > 0 ? kFault : kDone;
}

}  // namespace

int run_test(Command& command) {
    return test_images(command, true, 0.25F);
}

int run_detect(Command& command) {
    return test_images(command, false, 0.24F);
}

}  // namespace stoker
