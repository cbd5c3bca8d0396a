#include "train/job.h"

#include <algorithm>

#include "stoker/base/console.h"
#include "stoker/base/text.h"
#include "stoker/data/input_size.h"
#include "stoker/model/weights.h"

namespace stoker {
namespace {

void check_trainable(const Model& model, Diagnostics& diagnostics) {
    const NetSettings& net = model.net;
    if (net.batch() == 1) {
        diagnostics.error(net.batch_where,
                          "batch=1 is the setting for testing. For training set, for example, batch=64 and "
                          "subdivisions=16.");
    }
    if (net.schedule.max_batches == 0) {
        diagnostics.error(net.max_batches_where,
                          "max_batches is 0 or missing, so nothing would be trained. A common choice is 2000 "
                          "for each class, and at least 6000.");
    }
    if (!diagnostics.has_errors() && model.trainable_count == 0)
        diagnostics.error({model.file}, "there is no [convolutional] layer to train");
}

/// A size that the layers do not fit must not turn up hours into the run.
void check_random_sizes(const Model& model) {
    const NetSettings& net = model.net;
    if (net.augment.random == 0) return;
    const SizeSchedule sizes{{net.width, net.height}, net.augment, 0, INT_MAX};
    std::vector<Size> checked;
    for (int64_t iteration = 0; iteration < 20000; iteration += 10) {
        const Size size = sizes.at(iteration);
        if (std::ranges::find(checked, size) != checked.end()) continue;
        checked.push_back(size);
        try {
            model.resized(size.width, size.height);
        } catch (const Error& error) {
            fail(
                "{}\nThat size comes from `random`. Set random=0, or resize_step in [net] to the network's "
                "largest stride.",
                error.what());
        }
    }
}

void load_images(Job& job, const TrainOptions& options, Diagnostics& diagnostics) {
    const Model& model = job.model;
    if (job.data.classes && *job.data.classes != model.classes) {
        diagnostics.warn(job.data.classes_where, "classes={} here, but the cfg has {}, and the cfg decides",
                         *job.data.classes, model.classes);
    }
    if (const Path list = job.data.train.find(diagnostics); !list.empty()) {
        job.images = Dataset::load(
            list, {.classes = model.classes, .for_training = true, .class_map = model.class_map},
            diagnostics);
    }
    if (options.map) {
        if (!job.data.has_valid)
            diagnostics.warn({to_text(options.data)},
                             "there is no line valid=, so mAP is measured on the training images");
        job.validation = ValidationSet::load(job.data, model, diagnostics);
    }
    if (options.map || (options.show_images && job.data.names.given()))
        job.class_names = read_class_names(job.data, model.classes, diagnostics);
}

void load_parameters(Job& job, const TrainOptions& options) {
    const Model& model = job.model;
    job.parameters = initial_parameters(model, options.seed);
    if (options.weights.empty()) return;

    const std::string name = to_text(options.weights);
    const WeightsInfo info = read_weights(options.weights, model, job.parameters);
    print_note("Loaded {} of {} layers from {}", info.layers, model.layers.size(), name);
    if (info.extra_bytes > 0) {
        print_warning(
            "{}: {} bytes are left after the last layer, so it was made for another cfg and its later layers "
            "are misread. `darknet partial` cuts out the layers that two networks share.",
            name, info.extra_bytes);
    }
    if (info.layers == 0) fail("{}: the file holds no weights. It is cut short.", name);
    if (info.layers < static_cast<int>(model.layers.size()) && info.seen > 0 && !options.clear) {
        fail(
            "{}: this checkpoint lacks the layers from {} on, so it cannot be resumed. To use it as a "
            "backbone, add -clear.",
            name, info.layers);
    }
    const uint64_t finished = options.clear ? 0 : info.seen / model.net.batch();
    if (finished >= static_cast<uint64_t>(model.net.schedule.max_batches)) {
        fail(
            "{}: these weights are at iteration {} and max_batches={} ({}), so nothing would be trained. Add "
            "-clear to start from iteration 0, or raise max_batches.",
            name, finished, model.net.schedule.max_batches, model.net.max_batches_where.text());
    }
    job.finished_iterations = static_cast<int>(finished);
    if (options.stop_at && *options.stop_at <= job.finished_iterations) {
        fail("{}: these weights are at iteration {}, so with -stop_at {} nothing would be trained", name,
             finished, *options.stop_at);
    }
}

}  // namespace

Job load_job(const TrainOptions& options) {
    Job job;
    Diagnostics diagnostics;
    job.data = read_data_file(options.data, diagnostics);
    job.model = parse_model(read_text(options.cfg), to_text(options.cfg), diagnostics);
    if (!job.model.layers.empty()) {
        check_detector(job.model, diagnostics);
        check_trainable(job.model, diagnostics);
    }
    job.backup = options.backup.empty() ? job.data.backup.output_folder(diagnostics) : options.backup;
    diagnostics.report();
    check_random_sizes(job.model);

    load_images(job, options, diagnostics);
    diagnostics.report();
    load_parameters(job, options);
    try {
        prepare_folder(job.backup);
    } catch (const Error& error) {
        fail("{}\nCheckpoints could not be saved there. Change backup= ({}), or give -backup DIR.",
             error.what(), job.data.backup.where.text());
    }
    return job;
}

}  // namespace stoker
