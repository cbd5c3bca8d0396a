#include "cli/detector_flags.h"
#include "cli/verbs.h"
#include "stoker/base/console.h"
#include "stoker/base/file_system.h"
#include "stoker/base/path_finder.h"
#include "stoker/base/paths.h"
#include "stoker/base/streams.h"
#include "stoker/base/text.h"
#include "stoker/config/data_file.h"
#include "stoker/config/shipped.h"
#include "stoker/eval/detection_report.h"
#include "stoker/image/codec.h"

namespace stoker {
namespace {

constexpr const char* kPicture = "predictions.jpg";

struct TestOptions {
    float thresh = 0.25F;
    bool ext_output = false, letter_box = false, save_labels = false;
    Path out;
};

/// Darknet prints these before each image, with its own numbers for the kinds of layer.
std::string head_lines(const Model& model) {
    std::string lines;
    for (const int head : model.heads)
        lines += fmt::format(" Detection layer: {} - type = {} \n", head,
                             find_head_traits(model.layers[head].name)->darknet_type);
    return lines;
}

/// Detects in one image after another, and gives each form of output that was asked for.
class ImageTester {
public:
    ImageTester(Detector& detector, std::span<const std::string> names, const SkippedClasses& skipped,
                const TestOptions& options, const Inputs& inputs)
        : detector_(detector), names_(names), skipped_(skipped), options_(options), inputs_(inputs) {}

    void test(const std::string& file, int frame) {
        const Path path = expand_home(file);
        if (same_file(path, kPicture)) keep_picture();
        DetectorInput input;
        detector_.prepare(path, input);
        const DetectionReport report(skipped_.remove_from(detector_.detect(input, {options_.thresh})[0]),
                                     names_);

        write_text(Stream::out,
                   fmt::format("{}{}: Predicted in {:f} milli-seconds.\n{}", head_lines(detector_.model()),
                               file, 1000 * detector_.forward_seconds(),
                               report.listing(input.placements[0].original, options_.ext_output)));
        if (!options_.out.empty()) add_frame(report.json_frame(frame, file));
        if (options_.save_labels) save_labels(path, report.labels());
        Image picture = load_image(path).image;
        report.draw(picture.mutable_view());
        outputs().replace(kPicture, [&] { save_image(picture.view(), kPicture); });
        has_drawn_ = true;
    }

    void finish() const {
        if (!options_.out.empty()) outputs().write(options_.out, json_frames(frames_));
    }

private:
    /// The image to read is the one that we draw to. The record keeps it if it is somebody else's.
    void keep_picture() const {
        if (has_drawn_) fail("{}: this run has drawn over it. Give the image another name.", kPicture);
        if (outputs().is_foreign(kPicture)) return;
        print_warning("{} is both read and drawn to, so a copy is kept as {}", kPicture,
                      to_text(keep_copy(kPicture)));
    }

    void save_labels(const Path& image, std::string_view labels) const {
        const Path file = label_path_for(image);
        if (inputs_.names(file) || same_file(file, options_.out)) {
            fail("{}: its labels would replace {}, which is no label file. Give the image another name.",
                 to_text(image), to_text(file));
        }
        if (file.has_parent_path() && !is_folder(file.parent_path())) prepare_folder(file.parent_path());
        if (const std::optional<Path> present = find_label_file(image); present && !same_file(*present, file))
            print_warning("{} is left as it is, but from now on {} is read in its place", to_text(*present),
                          to_text(file));
        if (const FileInfo old = file_info(file);
            !labels.empty() && old.kind == FileKind::file && old.bytes == 0) {
            print_warning("{} was empty, which marked a background. A copy is kept as {}", to_text(file),
                          to_text(keep_copy(file)));
        }
        outputs().write(file, labels);
    }

    /// The file is kept up to date, in a twentieth of the time, so that Ctrl-C loses little.
    void add_frame(std::string frame) {
        frames_.push_back(std::move(frame));
        if (since_write_.seconds() < write_interval_ || is_stream(options_.out)) return;
        since_write_.lap();
        finish();
        write_interval_ = 20 * since_write_.lap();
    }

    Detector& detector_;
    std::span<const std::string> names_;
    const SkippedClasses& skipped_;
    const TestOptions& options_;
    const Inputs& inputs_;
    std::vector<std::string> frames_;
    Stopwatch since_write_;
    double write_interval_ = 0;
    bool has_drawn_ = false;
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

/// Without a .data file, COCO's: from where Darknet has it, or else our own copy.
std::vector<std::string> read_names(const Path& data_path, const Model& model) {
    const Path file = data_path.empty() ? "cfg/coco.data" : data_path;
    if (data_path.empty() && !path_exists(file)) {
        std::vector<std::string> names =
            parse_class_names(shipped_file("data/coco.names").value_or(""), model.classes);
        if (std::ssize(names) == model.classes) return names;
        fail(
            "`detect` has COCO's {} classes, but {} has classes={}. Use `darknet detector test DATA CFG "
            "WEIGHTS`.",
            names.size(), model.file, model.classes);
    }
    Diagnostics diagnostics;
    std::vector<std::string> names =
        read_class_names(read_data_file(file, diagnostics), model.classes, diagnostics);
    diagnostics.report();
    return names;
}

/// `data_path` is read after parsing.
int test_images(Command& command, const Path& data_path, TestOptions options) {
    Path image;
    command.option("thresh", options.thresh, {0, 1}, "The score that a detection must pass");
    command.flag("ext_output", options.ext_output, "Also print each box, in pixels");
    command.output("out", options.out,
                   "Write all detections to this JSON file; the picture is predictions.jpg");
    command.flag("letter_box", options.letter_box, "Keep the picture's aspect ratio, whatever the cfg says");
    command.flag("save_labels", options.save_labels,
                 "Write what is found to each image's label file; other labels are kept as .bak");
    SkippedClasses skipped(command);
    DetectorFlags network(command, CfgUse::detection);
    command.argument("IMAGE", image, "The picture; without it, paths are read from standard input", false);
    command.parse();

    skipped.read(network.model());
    const std::vector<std::string> names = read_names(data_path, network.model());
    if (!options.out.empty() && !is_stream(options.out))
        const AtomicFile proof_that_it_can_be_written(options.out);

    Detector detector = network.open(DetectorFlags::Batch::one_image, options.letter_box);
    ImageTester tester(detector, names, skipped, options, command.inputs());
    ExitStatus status = kDone;
    if (image.empty()) {
        status = test_paths_from_input(tester);
    } else {
        tester.test(verbatim_text(image), 1);
    }
    tester.finish();
    return status;
}

}  // namespace

int run_test(Command& command) {
    Path data_path;
    command.argument("DATA", data_path, "The .data file, for the names of the classes");
    return test_images(command, data_path, {});
}

int run_detect(Command& command) {
    return test_images(command, {}, {.thresh = 0.24F});
}

}  // namespace stoker
