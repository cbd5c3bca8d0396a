#include "stoker/check/check.h"

#include "cli/loader_flags.h"
#include "cli/verbs.h"
#include "stoker/base/console.h"
#include "stoker/base/process.h"
#include "stoker/base/text.h"
#include "stoker/model/refit.h"
#include "stoker/model/weights.h"
#include "stoker/train/checkpoint_space.h"
#include "stoker/train/stated_classes.h"

namespace stoker {
namespace {

struct CheckOptions {
    Path data, cfg, weights, backup;
    bool strict = false, quick = false, clear = false, skip_unlabelled = false;
};

void check_iteration(const Path& weights, const NetSettings& net, Diagnostics& diagnostics) {
    const uint64_t finished = read_images_seen(weights) / net.batch();
    if (finished < static_cast<uint64_t>(net.schedule.max_batches) || net.schedule.max_batches == 0) return;
    const Location where{to_text(weights)};
    diagnostics.add(
        {.where = where,
         .message = fmt::format("these weights are at iteration {} and max_batches={}, so nothing would "
                                "be trained. Add -clear to start from iteration 0, or raise max_batches.",
                                finished, net.schedule.max_batches),
         .kind = "weights"});
}

/// Goes on past each fault as far as it can, so that one run reports them all.
void check_files(const CheckOptions& options, Dataset& train, Dataset& valid, Diagnostics& diagnostics) {
    const Model model = parse_model(read_text(options.cfg), to_text(options.cfg), diagnostics,
                                    {.stated_classes = [&] { return stated_classes(options.data); }});
    if (!model.layers.empty()) check_detector(model, diagnostics);
    const bool has_model = !diagnostics.has_errors() && !model.heads.empty();
    if (!model.layers.empty()) check_training_settings(model, diagnostics);

    DataFile data = read_data_file(options.data, diagnostics);
    data.skip_unlabelled = options.skip_unlabelled;
    for (const Finding& finding : data.training_findings) diagnostics.add(finding);
    const Path backup = options.backup.empty() ? data.backup.output_folder(diagnostics) : options.backup;
    DatasetOptions reading;
    if (has_model) reading = {.classes = model.classes, .class_map = model.class_map};
    reading.for_training = true;
    train = Dataset::load(data, data.train, reading, diagnostics);
    reading.for_training = false;
    if (data.has_valid) valid = Dataset::load(data, data.valid, reading, diagnostics);
    if (!data.has_valid && !train.empty()) {
        const Location where{to_text(options.data)};
        diagnostics.add(
            {.where = where,
             .message = fmt::format(
                 "there is no validation set, so any mAP will be that of the training images, and too high. "
                 "Set some images aside; `darknet detector init {} -out project` does that.",
                 shell_word(where.file)),
             .kind = "no_valid"});
    }
    if (!has_model) {
        if (data.names.given() && data.listed_names.empty()) data.names.find(diagnostics);
        return;
    }
    try {
        if (!options.weights.empty() && !options.clear && !find_other_heads(options.weights, model))
            check_iteration(options.weights, model.net, diagnostics);
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): check_training() says what is wrong with them.
    }
    check_training({.data = data,
                    .model = model,
                    .train = train,
                    .valid = &valid,
                    .weights = options.weights,
                    .backup = backup,
                    .checkpoint_bytes = checkpoint_bytes(model, data, 1),
                    .strict = options.strict,
                    .list_folder = ".",
                    .decode = !options.quick},
                   diagnostics);
}

}  // namespace

int run_check(Command& command) {
    CheckOptions options;
    bool json = false;
    command.argument("DATA", options.data, "The .data file, a data.yaml, a data set's folder or a COCO JSON");
    command.argument("CFG", options.cfg, "The network");
    command.argument("WEIGHTS", options.weights, "The weights that training would start from", false);
    command.flag("strict", options.strict, "Fail on any finding");
    command.flag("quick", options.quick, "Look only at the two ends of each image, as training does");
    command.flag("clear", options.clear, "The weights would start at iteration 0");
    command.option("backup", options.backup, "The folder for checkpoints, in place of the .data file's");
    command.flag("json", json, "Print one JSON object in place of the report");
    add_skip_unlabelled(command, options.skip_unlabelled);
    command.parse();

    Diagnostics diagnostics;
    Dataset train, valid;
    try {
        check_files(options, train, valid, diagnostics);
    } catch (const Error& error) {
        diagnostics.add(Finding::from(error));
    }
    if (json) {
        write_text(Stream::out, format_check_json(diagnostics, train, valid));
        return diagnostics.has_errors() ? kFault : kDone;
    }
    diagnostics.report();
    print_line("train: {} images, {} boxes", train.size(), train.truth_count());
    if (!valid.empty()) print_line("valid: {} images, {} boxes", valid.size(), valid.truth_count());
    const size_t warnings = diagnostics.warning_count();
    print_line("No errors, and {} warning{}.", warnings, warnings == 1 ? "" : "s");
    return kDone;
}

}  // namespace stoker
