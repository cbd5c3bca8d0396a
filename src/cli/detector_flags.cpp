#include "cli/detector_flags.h"

#include <charconv>

#include "stoker/base/console.h"
#include "stoker/base/path_finder.h"
#include "stoker/base/text.h"
#include "stoker/config/data_file.h"
#include "stoker/config/shipped.h"
#include "stoker/config/tile_scale.h"
#include "stoker/detect/calibrate.h"
#include "stoker/detect/class_names.h"
#include "stoker/model/weights.h"
#include "stoker/train/stated_classes.h"

namespace stoker {
namespace {

CacheOptions for_one_use(CacheOptions options) {
    options.budget_bytes = 0;
    return options;
}

/// -1 if it is none.
int class_number(std::string_view text) {
    text = trim(text);
    int number = -1;
    return std::from_chars(text.data(), text.data() + text.size(), number).ptr == text.data() + text.size()
               ? number
               : -1;
}

}  // namespace

DetectorFlags::DetectorFlags(Command& command, CfgUse use) : command_(command), use_(use), device_(command) {
    command.argument("CFG", cfg_, "The network");
    command.argument("WEIGHTS", weights_, "Its weights");
    command.flag("tile", tile_, "Detect in overlapping tiles too, for small objects in large pictures");
    command.option("tile_scale", tile_scale_, kTileScales,
                   "The same, at this size: 1 is full resolution (default: the cfg's tile_scale, or 1)");
    command.flag("no_tile", no_tile_, "Use no tiles, whatever the cfg says");
}

const Model& DetectorFlags::model() {
    if (!model_) {
        if (no_tile_ && (tile_ || tile_scale_))
            throw UsageError("-no_tile contradicts -tile and -tile_scale");
        DetectorOptions tiles{.tile_scale = tile_scale_};
        if (tile_ || no_tile_) tiles.tile = tile_;
        model_ = with_options(
            read_detector(cfg_, {use_, [this] { return stated_classes(command_.inputs().data()); }}), tiles);
        if (command_.verbose()) write_text(Stream::err, format_layer_table(*model_));
    }
    return *model_;
}

Detector DetectorFlags::open(Batch batch, bool letter_box) {
    const Parameters parameters = read_complete_weights(weights_, model());
    return Detector(
        model(), parameters,
        {.device = device_.options(),
         .precision = device_.precision().value_or(DataType::f32),
         .batch = batch == Batch::one_image ? 1 : 0,
         .letter_box = letter_box,
         .most_batch = batch == Batch::few_frames ? 8 : 0,
         .int8 = device_.int8() ? calibration_for(weights_, command_.inputs().data(), {.threads = threads()})
                                : nullptr});
}

PassSetup::PassSetup(const DetectorFlags& network, const LoaderFlags& loader, const Dataset& images)
    : cache(for_one_use(loader.cache())),
      bar("Images", images.size()),
      options{network.threads(), loader.threads(), [this](size_t done) { bar.show(done); }} {}

SkippedClasses::SkippedClasses(Command& command) {
    command.option("skip_classes", text_, "LIST", "Leave these classes out, such as 2,5-8");
}

void SkippedClasses::read(const Model& model) {
    classes_.clear();
    if (text_.empty()) return;
    for (const std::string_view item : split(text_, ',')) {
        const std::vector<std::string_view> ends = split(item, '-');
        const int first = class_number(ends.front()), last = class_number(ends.back());
        if (ends.size() > 2 || first < 0 || first > last || last >= model.classes) {
            throw UsageError(fmt::format(
                "-skip_classes takes numbers and ranges from 0 to {}, in the form 2,5-8, not '{}'",
                model.classes - 1, item));
        }
        for (int number = first; number <= last; ++number) classes_.push_back(number);
    }
}

NameFlags::NameFlags(Command& command, bool takes_data) : takes_data_(takes_data) {
    if (takes_data)
        command.argument_or_flag("DATA", data_, "names", "The .data file, for the names of the classes");
    command.option("names", names_, "A file with the name of each class on a line, in place of a .data file");
}

std::vector<std::string> NameFlags::read(const Model& model) const {
    if (!names_.empty()) return read_names_file(names_, model);
    // `detect` has COCO's: from where Darknet has them, or else our own copy.
    const Path file = takes_data_ ? data_ : "cfg/coco.data";
    if (!takes_data_ && !path_exists(file)) {
        std::vector<std::string> names =
            parse_class_names(shipped_file("data/coco.names").value_or(""), model.classes);
        if (std::ssize(names) == model.classes) return names;
        fail(
            "`detect` has COCO's {} classes, but {} has classes={}. Add -names FILE, or use `darknet "
            "detector test DATA CFG WEIGHTS`.",
            names.size(), model.file, model.classes);
    }
    Diagnostics diagnostics;
    std::vector<std::string> names =
        read_class_names(read_data_file(file, diagnostics), model.classes, diagnostics);
    diagnostics.report();
    return names;
}

DetectionFlags::DetectionFlags(Command& command, float usual_threshold)
    : usual_threshold_(usual_threshold), skipped_(command) {
    command.option("thresh", threshold_, {0, 1},
                   fmt::format("The score that a detection must pass (default: the cfg's thresh, or {})",
                               usual_threshold));
    command.option("nms", nms_threshold_, {0, 1},
                   "Of boxes that overlap more than this, keep the best; 0 keeps all");
    command.flag("agnostic_nms", agnostic_, "Do that across classes too, so that an object gets one class");
    command.flag("letter_box", letter_box_, "Keep the picture's aspect ratio, whatever the cfg says");
    command.flag("ext_output", ext_output_, "Also print each box, in pixels");
    command.flag("thin_boxes", thin_boxes_, "Draw thin boxes without labels");
}

DetectionRule DetectionFlags::rule(const Model& model) {
    skipped_.read(model);
    return {.score_above = threshold_.value_or(default_threshold(model, usual_threshold_)),
            .nms_threshold = nms_threshold_,
            .class_agnostic = agnostic_,
            .skipped_classes = skipped_.classes()};
}

}  // namespace stoker
