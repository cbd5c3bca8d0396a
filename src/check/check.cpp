#include <algorithm>

#include "check/parts.h"
#include "stoker/base/console.h"
#include "stoker/base/file_system.h"
#include "stoker/base/path_finder.h"
#include "stoker/base/paths.h"
#include "stoker/base/text.h"
#include "stoker/model/weights.h"

namespace stoker {
namespace {

void check_class_counts(const CheckInput& input, Diagnostics& diagnostics) {
    const DataFile& data = input.data;
    const int classes = input.model.classes;
    if (data.classes && *data.classes != classes) {
        warn_of("class_count", data.classes_where, diagnostics,
                "classes={} here, but the cfg has {}, and the cfg decides", *data.classes, classes);
    }
    // Training alone needs no names, so these are warnings, unless the caller has made them errors.
    if (!data.names.given() && input.train.class_names().empty()) return;
    Diagnostics names;
    read_class_names(data, classes, names);
    for (const Finding& finding : names.findings()) {
        const auto is_same = [&](const Finding& other) { return other.message == finding.message; };
        if (std::ranges::none_of(diagnostics.findings(), is_same))
            warn_of("class_count", finding.where, diagnostics, "{}", finding.message);
    }
}

void check_examples(const Dataset& set, int classes, const char* effect, Diagnostics& diagnostics) {
    constexpr size_t kShown = 10;
    std::vector<bool> seen(classes);
    for (size_t i = 0; i < set.size(); ++i) {
        for (const Truth& truth : set.truths(i)) seen[truth.class_id] = true;
    }
    std::string list;
    size_t count = 0;
    for (size_t class_id = 0; class_id < seen.size(); ++class_id) {
        if (seen[class_id] || ++count > kShown) continue;
        list += fmt::format("{}{}", count > 1 ? ", " : "", class_id);
        if (class_id < set.class_names().size())
            list += fmt::format(" ({:.40})", set.class_names()[class_id]);
    }
    if (count == 0 || set.truth_count() == 0) return;
    const Location where{set.source()};
    if (count > kShown) list += fmt::format(" and {} more", count - kShown);
    diagnostics.add({.where = where,
                     .message = fmt::format(
                         "classes without examples: {}. {} Add examples, or remove the classes.\n    {}",
                         count, effect, list),
                     .kind = "no_examples",
                     .count = count});
}

void require_a_usable_box(const Dataset& train, std::span<const ImageFacts> facts, Diagnostics& diagnostics) {
    for (size_t i = 0; i < train.size(); ++i) {
        if (facts[i].usable && !train.truths(i).empty()) return;
    }
    diagnostics.error({train.source()},
                      "none of its images with a box can be decoded, so there is nothing to learn");
}

FaultLog check_sets(const CheckInput& input, Diagnostics& diagnostics) {
    const Dataset& train = input.train;
    FaultLog all = train.faults(), in_train, in_valid;
    const std::vector<ImageFacts> facts = check_images(train, input.decode, in_train);
    if (!train.empty()) {
        check_fit(input.model, train, facts, in_train, diagnostics);
        in_train.report({train.source()}, diagnostics);
        check_examples(train, input.model.classes, "They cannot be learnt.", diagnostics);
        require_a_usable_box(train, facts, diagnostics);
    }
    all.append(in_train);
    if (input.valid == nullptr || !input.data.has_valid) return all;

    const Dataset& valid = *input.valid;
    if (valid.source() == train.source() && input.data.valid.found == input.data.train.found &&
        !train.empty()) {
        warn_of("in_both_sets", input.data.valid.where, diagnostics,
                "train and valid are the same set, so the mAP will be too high. Set some images aside for "
                "valid.");
        return all;
    }
    find_shared_images(train, facts, valid, check_images(valid, input.decode, in_valid), in_valid);
    in_valid.report({valid.source()}, diagnostics);
    check_examples(valid, input.model.classes, "Each counts as 0 in the mAP.", diagnostics);
    all.append(valid.faults());
    all.append(in_valid);
    return all;
}

void check_weights(const Path& path, const Model& model, Diagnostics& diagnostics) {
    const Location where{to_text(path)};
    try {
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

/// An earlier list is emptied, so that it does not tell of faults that are mended.
void write_list(const char* name, const std::string& lines, std::string& written) {
    if (lines.empty() && !path_exists(name)) return;
    try {
        write_file(name, lines);
        if (!lines.empty()) written += fmt::format("{}{}", written.empty() ? "" : " and ", name);
    } catch (const Error& error) {
        print_warning("{}", error.what());
    }
}

}  // namespace

void check_training(const CheckInput& input, Diagnostics& diagnostics) {
    check_class_counts(input, diagnostics);
    const FaultLog faults = check_sets(input, diagnostics);
    if (!input.weights.empty()) check_weights(input.weights, input.model, diagnostics);
    if (!input.backup.empty()) check_backup(input, diagnostics);

    if (input.write_lists) {
        std::string written;
        write_list("bad.list", faults.file_list(), written);
        write_list("bad_label.list", faults.label_list(), written);
        if (!written.empty()) print_note("Every case of the findings below is in {}.", written);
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
