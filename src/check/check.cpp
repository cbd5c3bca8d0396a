#include <algorithm>

#include "check/parts.h"
#include "stoker/base/console.h"
#include "stoker/base/file_system.h"
#include "stoker/base/outputs.h"
#include "stoker/base/path_finder.h"
#include "stoker/base/paths.h"
#include "stoker/base/text.h"
#include "stoker/check/copies.h"
#include "stoker/check/score.h"
#include "stoker/model/refit.h"
#include "stoker/model/weights.h"

namespace stoker {
namespace {

void require_a_usable_box(const Dataset& train, std::span<const ImageFacts> facts, Diagnostics& diagnostics) {
    for (size_t i = 0; i < train.size(); ++i) {
        if (facts[i].usable && !facts[i].lost_pixels && !train.truths(i).empty()) return;
    }
    diagnostics.error({train.source()},
                      "none of its images with a box can be decoded, so there is nothing to learn");
}

std::vector<ImageFile> usable_files(const Dataset& set, std::span<const ImageFacts> facts) {
    std::vector<ImageFile> files;
    for (size_t i = 0; i < set.size(); ++i) {
        if (facts[i].usable) files.push_back({set.image_file(i), facts[i].content});
    }
    return files;
}

FaultLog check_sets(const CheckInput& input, int classes, Diagnostics& diagnostics) {
    const Dataset& train = input.train;
    FaultLog all = train.faults(), in_train, in_valid;
    const std::vector<ImageFacts> facts = check_images(train, input.decode, in_train);
    if (!train.empty()) {
        check_fit(input, facts, in_train, diagnostics);
        in_train.report({train.source()}, diagnostics);
        check_examples(train, classes, "They cannot be learnt. Add examples, or remove the classes.",
                       diagnostics);
        require_a_usable_box(train, facts, diagnostics);
    }
    all.append(in_train);
    if (input.valid == nullptr || !input.data.has_valid) return all;

    const Dataset& valid = *input.valid;
    if (validates_on_train(input.data) && !train.empty()) {
        warn_of("in_both_sets", input.data.valid.where, diagnostics,
                "train and valid are the same set, so the mAP will be too high. Set some images aside for "
                "valid.");
        return all;
    }
    const std::vector<ImageFacts> valid_facts = check_images(valid, input.decode, in_valid);
    find_shared_images(usable_files(train, facts), usable_files(valid, valid_facts), Compare::namesakes,
                       in_valid);
    in_valid.report({valid.source()}, diagnostics);
    check_repeats(valid, diagnostics);
    check_examples(valid, classes, "Each counts as 0 in Darknet's mAP. Add some images of them to this set.",
                   diagnostics);
    all.append(valid.faults());
    all.append(in_valid);
    return all;
}

void check_weights(const Path& path, const Model& model, Diagnostics& diagnostics) {
    const Location where{to_text(path)};
    try {
        if (find_other_heads(path, model)) return;  // Training fine-tunes these.
        Parameters parameters;
        const WeightsInfo info = read_weights(path, model, parameters);
        if (info.layers == 0) {
            diagnostics.error(where, "the file holds no weights. It is cut short.");
        } else if (info.extra_bytes > 0) {
            warn_of(
                "weights", where, diagnostics,
                "{} bytes are left after the last layer, so it was made for another cfg and its later layers "
                "are misread. `darknet partial` cuts out the layers that two networks share.",
                info.extra_bytes);
        }
    } catch (const Error& error) {
        Finding finding = Finding::from(error);
        finding.kind = "weights";
        diagnostics.add(std::move(finding));
    }
}

/// Creates nothing: a folder that is not there yet is judged by the one that would hold it.
void check_backup(const CheckInput& input, Diagnostics& diagnostics) {
    const Location where{to_text(input.backup)};
    const std::string fix = input.data.is_darknet ? fmt::format("Change backup= ({}), or give -backup DIR.",
                                                                input.data.backup.where.text())
                                                  : "Give -backup DIR.";
    Path folder = absolute_path(input.backup);
    while (!path_exists(folder) && folder.has_relative_path()) folder = folder.parent_path();
    try {
        refuse_dangling_link(input.backup);
        const AtomicFile probe(folder / "write-test");
    } catch (const Error& refusal) {
        return diagnostics.add({.where = where,
                                .message = fmt::format("{}. Checkpoints could not be saved there. {}",
                                                       Finding::from(refusal).message, fix),
                                .is_error = true,
                                .kind = "backup"});
    }
    const uint64_t room = free_space(folder).value_or(UINT64_MAX);
    if (room >= input.checkpoint_bytes) return;
    // With less than this, not even the last weights can be replaced safely.
    const bool hopeless = room < 2 * sizeof(float) * input.model.parameter_count;
    diagnostics.add(
        {.where = where,
         .message = fmt::format("{} are free there, but the checkpoints will take {}. Make room. {}",
                                format_bytes(room), format_bytes(input.checkpoint_bytes), fix),
         .is_error = hopeless,
         .kind = "backup"});
}

/// An earlier list of ours is emptied, so that it does not tell of faults that are mended.
void write_list(const Path& folder, const char* name, const std::string& lines, std::string& written) {
    const Path file = file_in(folder, name);
    const OutputRecord record(folder);
    if (lines.empty() && (!path_exists(file) || record.is_foreign(file))) return;
    try {
        record.write(file, lines);
        if (!lines.empty()) written += fmt::format("{}{}", written.empty() ? "" : " and ", to_text(file));
    } catch (const Error& error) {
        print_warning("{}", error.what());
    }
}

}  // namespace

void check_training(const CheckInput& input, Diagnostics& diagnostics) {
    const int classes = check_class_counts(input, diagnostics);
    const FaultLog faults = check_sets(input, classes, diagnostics);
    if (!input.weights.empty()) check_weights(input.weights, input.model, diagnostics);
    if (!input.backup.empty()) check_backup(input, diagnostics);

    if (!input.list_folder.empty()) {
        std::string written;
        write_list(input.list_folder, "bad.list", faults.file_list(), written);
        write_list(input.list_folder, "bad_label.list", faults.label_list(), written);
        if (!written.empty()) print_note("Every case that was found is in {}.", written);
    }
    if (input.strict && diagnostics.warning_count() > 0) {
        const Location flag{"-strict"};
        diagnostics.add({.where = flag,
                         .message = fmt::format("every warning counts as an error, and there are {}",
                                                diagnostics.warning_count()),
                         .is_error = true,
                         .kind = "strict"});
    }
}

}  // namespace stoker
