#include "train/job.h"

#include "stoker/base/bytes.h"
#include "stoker/base/outputs.h"
#include "stoker/base/path_finder.h"
#include "stoker/base/text.h"
#include "stoker/check/check.h"
#include "stoker/check/mirroring.h"
#include "stoker/train/stated_classes.h"
#include "train/earlier_run.h"
#include "train/settings.h"

namespace stoker {
namespace {

std::string net_keys_of(std::string_view cfg) {
    Diagnostics reported_before;
    const std::vector<Section> sections = parse_cfg(cfg, "", reported_before);
    std::string keys;
    for (const Entry& entry : sections.at(0).entries)
        keys += fmt::format("{}{}={}", keys.empty() ? "" : " ", entry.key,
                            entry.value.substr(0, entry.value.find('#')));
    return keys;
}

void load_images(Job& job, const TrainOptions& options, Diagnostics& diagnostics) {
    const Model& model = job.model;
    job.images = Dataset::load(job.data, job.data.train,
                               {.classes = model.classes, .for_training = true, .class_map = model.class_map},
                               diagnostics);
    if (options.map) {
        if (!job.data.has_valid)
            diagnostics.warn({to_text(options.data)},
                             "there is no line valid=, so mAP is measured on the training images");
        job.validation = ValidationSet::load(job.data, model, diagnostics);
        if (const Dataset& set = job.validation->images; !set.empty() && set.truth_count() == 0) {
            diagnostics.warn(
                {set.source()},
                "no validation image has a label, so the mAP will be 0 whatever is learnt, and no "
                "`_best` weights are kept. Label these images.");
        }
    }
    if (options.map || (options.show_images && job.data.names.given()))
        job.class_names = read_class_names(job.data, model.classes, diagnostics);
}

void claim_backup(Job& job, const TrainOptions& options) {
    try {
        refuse_dangling_link(job.checkpoints.folder);
        prepare_folder(job.checkpoints.folder);
    } catch (const Error& error) {
        fail("{}\nCheckpoints could not be saved there. {}", error.what(),
             !options.backup.empty() ? "Give another -backup DIR."
             : job.data.is_darknet
                 ? fmt::format("Change backup= ({}), or give -backup DIR.", job.data.backup.where.text())
                 : "Give -backup DIR.");
    }
    avoid_earlier_runs(job, options);
    job.lock = claim_checkpoints(job.checkpoints);
}

Job read_job(const Machines& machines, const TrainOptions& options) {
    Job job;
    Diagnostics diagnostics;
    job.data = read_data_file(options.data, diagnostics);
    for (const Finding& finding : job.data.training_findings) diagnostics.add(finding);
    job.data.skip_unlabelled = options.skip_unlabelled;
    if (options.save_weights) job.data.save_weights = options.save_weights;
    const std::string cfg = read_text(options.cfg);
    job.cfg_checksum = hash_bytes(cfg);
    job.model = parse_model(cfg, to_text(options.cfg), diagnostics,
                            {.stated_classes = [&] { return stated_classes(options.data); }});
    if (!job.model.layers.empty()) {
        check_detector(job.model, diagnostics);
        check_training_settings(job.model, diagnostics);
    }
    const Path backup = options.backup.empty() ? job.data.backup.output_folder(diagnostics) : options.backup;
    diagnostics.report_news(options.warned_of);
    job.net_keys = net_keys_of(cfg);
    job.checkpoints = {job.model, job.data, backup};

    load_images(job, options, diagnostics);
    if (diagnostics.has_errors()) diagnostics.report();
    if (!machines.ranks.leads()) return job;

    claim_backup(job, options);
    if (!options.output_folder.empty() && !is_folder(options.output_folder))
        prepare_folder(options.output_folder);
    if (job.model.net.augment.flip) warn_of_mirroring(known_class_names(job), {job.model.file}, diagnostics);
    check_training({.data = job.data,
                    .model = job.model,
                    .train = job.images,
                    .valid = job.validation ? &job.validation->images : nullptr,
                    .weights = resumes_last(job, options) ? Path() : options.weights,
                    .backup = backup,
                    .checkpoint_bytes = job.checkpoints.bytes_needed(job.model, machines.replicas()),
                    .strict = options.strict,
                    .list_folder = options.output_folder},
                   diagnostics);
    diagnostics.report_news(options.warned_of);
    job.warnings = diagnostics.warning_count();
    return job;
}

/// Ranks that differ in any of these would wait for each other at different points, or train nonsense.
void check_agreement(const Job& job, const Machines& machines, const TrainOptions& options) {
    Settings mine;
    mine.add("the cfg", job.cfg_checksum)
        .add("the training images or their labels", job.images.fingerprint())
        .add("the validation images or their labels",
             job.validation ? job.validation->images.fingerprint() : 0)
        .add("saveweights", job.checkpoints.numbered_interval)
        .add("savelast", job.checkpoints.last_interval)
        .add("the kind of device", machines.backends[0]->info().is_host)
        .add("the number of replicas", machines.local_replicas())
        .add("the precision", name_of(options.type))
        .add("-decode_scale", options.cache.decode_scale)
        .add("-cache_compress", options.cache.compress)
        .add("-sync_every", options.sync.every)
        .add("-transport", static_cast<int>(options.sync.transport))
        .add("-stop_at", options.stop_at.value_or(0))
        .add("-patience", options.patience.value_or(0))
        .add("-time", options.seconds.value_or(0))
        .add("-mAP_epochs", options.map_epochs)
        .add("-thresh", options.map_options.thresh)
        .add("-iou_thresh", options.map_options.iou_thresh);
    const Settings first(machines.ranks.broadcast(mine.text));
    machines.ranks.together([&] {
        if (const auto differing = mine.differences(first); !differing.empty()) {
            fail("it differs from rank 0 in {}. Every rank needs the same files and flags.",
                 list_in_words(differing));
        }
    });
}

}  // namespace

bool resumes_last(const Job& job, const TrainOptions& options) {
    return options.resume && path_exists(job.checkpoints.path("last"));
}

std::vector<std::string> known_class_names(const Job& job) {
    if (!job.data.names.given() && job.images.class_names().empty()) return {};
    Diagnostics reported_by_the_check;
    return read_class_names(job.data, job.model.classes, reported_by_the_check);
}

Job load_job(const Machines& machines, const TrainOptions& options) {
    Job job;
    machines.ranks.together([&] { job = read_job(machines, options); });
    if (machines.ranks.size() > 1) check_agreement(job, machines, options);
    return job;
}

}  // namespace stoker
