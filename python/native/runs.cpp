#include "runs.h"

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>

#include <memory>
#include <mutex>
#include <utility>
#include <vector>

#include "calls.h"
#include "stoker/base/error.h"
#include "stoker/base/outputs.h"
#include "stoker/check/score.h"
#include "stoker/detect/calibrate.h"
#include "stoker/detect/scoring.h"
#include "stoker/embed/hosted_detector.h"
#include "stoker/model/weights.h"
#include "stoker/project/export.h"
#include "stoker/project/train_folder.h"

namespace stoker::python {
namespace {

using namespace nb::literals;

// The tuples have the fields of the classes in _results.py, in their order.

nb::tuple evaluation(const MapResult& result, const std::optional<CocoResult>& coco,
                     const std::vector<std::string>& names) {
    const CocoResult figures = coco.value_or(CocoResult());
    nb::list classes;
    for (size_t k = 0; k < result.classes.size(); ++k) {
        const MatchCounts& counts = result.classes[k].counts;
        classes.append(nb::make_tuple(k, to_str(names.at(k)), counts.truths,
                                      result.classes[k].average_precision, counts.precision(),
                                      counts.recall()));
    }
    return nb::make_tuple(result.map, figures.figures[CocoResult::kAp50], figures.figures[CocoResult::kAp],
                          result.total.precision(), result.total.recall(), result.images, classes);
}

nb::tuple evaluate(const Path& data_path, const Path& cfg, const Path& weights, const Hardware& hardware,
                   std::optional<float> threshold, float iou_threshold, std::optional<bool> tile,
                   bool skip_unlabelled) {
    check_argument("threshold", threshold.value_or(0), 0, 1);
    check_argument("iou_threshold", iou_threshold, 0, 1);
    struct Outcome {
        std::vector<std::string> names;
        MapResult result;
        std::optional<CocoResult> coco;
    };
    const auto outcome = std::make_shared<Outcome>();
    const auto job = [=](StopToken stop) {
        const Model model = read_detector(cfg, {CfgUse::scoring});
        Diagnostics diagnostics;
        DataFile data = read_data_file(data_path, diagnostics);
        data.skip_unlabelled = skip_unlabelled;
        outcome->names = read_class_names(data, model.classes, diagnostics);
        const ValidationSet set = ValidationSet::load(data, model, diagnostics);
        warn_of_training_images(data, set.images, diagnostics);
        warn_of_raw_weights(weights, model, diagnostics);
        diagnostics.report();

        DetectorOptions options = hardware.detector_options(0);
        options.tile = tile;
        const auto heed_stop = [&] {
            if (stop.requested()) throw Stopped();
        };
        if (hardware.int8)
            options.int8 = calibration_for(weights, data_path,
                                           {.threads = hardware.device.threads, .on_progress = heed_stop});
        Detector detector(model, read_complete_weights(weights, model), options);
        const Scores scores =
            score_detector(detector, set,
                           {.map = MapOptions{threshold.value_or(default_threshold(model)), iou_threshold},
                            .with_coco = true,
                            .threads = hardware.device.threads,
                            .on_progress = [&](size_t /*done*/) { heed_stop(); }});
        outcome->result = scores.matches.result();
        outcome->coco = scores.coco;
    };
    call_long(job);
    return evaluation(outcome->result, outcome->coco, outcome->names);
}

std::optional<Size> checked_size(std::optional<std::pair<int, int>> size) {
    if (!size) return std::nullopt;
    for (const int side : {size->first, size->second}) {
        check_argument("size", side, 32, 16384);
        if (side % 32 != 0) throw UsageError(fmt::format("size must be a multiple of 32, and is {}", side));
    }
    return Size{size->first, size->second};
}

OnnxPrecision parse_onnx_precision(const std::string& name) {
    if (name == "fp32") return OnnxPrecision::fp32;
    if (name == "fp16") return OnnxPrecision::fp16;
    if (name == "int8") return OnnxPrecision::int8;
    if (name == "int8-symmetric") return OnnxPrecision::symmetric_int8;
    throw UsageError(
        fmt::format("precision is 'fp32', 'fp16', 'int8' or 'int8-symmetric', and not '{}'", name));
}

void export_model(const Path& cfg, const Path& weights, const Path& output, const std::optional<Path>& names,
                  std::optional<std::pair<int, int>> size, const std::string& precision, bool letter_box,
                  bool pixels, bool nms, std::optional<float> threshold, std::optional<float> nms_threshold,
                  bool class_agnostic, std::optional<int> max_detections) {
    if (!nms && (threshold || nms_threshold || class_agnostic || max_detections))
        throw UsageError("threshold, nms_threshold, class_agnostic and max_detections need nms=True");
    OnnxForm form{parse_onnx_precision(precision), pixels};
    if (nms) {
        const OnnxNms usual;
        form.nms = OnnxNms{threshold, nms_threshold.value_or(usual.threshold), class_agnostic,
                           max_detections.value_or(usual.most_detections)};
        check_argument("threshold", threshold.value_or(0), 0, 1);
        check_argument("nms_threshold", form.nms->threshold, 0, 1);
        check_argument("max_detections", form.nms->most_detections, 1, kMostOnnxClaims);
    }
    const ExportRequest request{cfg, weights, names.value_or(Path()), checked_size(size), letter_box, form};
    call([&] { OutputRecord(".").write(output, export_detector(request).bytes); });
}

/// Holds each step's report until the thread that has the GIL takes it.
class Reports {
public:
    void add(const TrainProgress& progress) {
        const std::lock_guard lock(mutex_);
        waiting_.push_back(progress);
    }

    void pass_to(const nb::handle& receiver) {
        std::unique_lock lock(mutex_);
        const std::vector<TrainProgress> taken = std::exchange(waiting_, {});
        lock.unlock();
        for (const TrainProgress& at : taken)
            receiver(at.iteration, at.last_iteration, at.loss, at.average_loss, at.learning_rate,
                     at.seconds_left, at.map);
    }

private:
    std::mutex mutex_;
    std::vector<TrainProgress> waiting_;
};

TrainedProject train_on(const Hardware& hardware, const ProjectOptions& project, TrainOptions options,
                        StopToken stop) {
    options.stop = stop;
    if (hardware.int8)
        throw UsageError("precision 'int8' is only for detecting and evaluating, not for training");
    const std::unique_ptr<Backend> device = open_device(hardware.device);
    if (hardware.precision) check_precision(*device, *hardware.precision);
    options.type = hardware.precision.value_or(device->info().fastest_type);
    Backend* const backends[] = {device.get()};
    Ranks alone;
    return train_folder({backends, alone}, project, std::move(options));
}

nb::tuple train(const Path& source, const Hardware& hardware, std::optional<double> seconds,
                const std::optional<Path>& folder, const std::optional<Path>& names,
                const std::optional<Path>& model, const std::optional<Path>& pretrained,
                std::optional<std::pair<int, int>> size, std::optional<int> batch,
                std::optional<int> iterations, std::optional<bool> tile, std::optional<uint64_t> seed,
                std::optional<float> valid, bool skip_unlabelled, bool resume, bool clear,
                const nb::callable& on_progress) {
    check_argument("time, in seconds,", seconds.value_or(1), 0.001, 1e9);
    check_argument("batch", batch.value_or(2), 2, 65536);
    check_argument("iterations", iterations.value_or(1), 1, 1e9);
    check_argument("valid", valid.value_or(0), 0, 0.9F);
    ProjectOptions project;
    project.source = source;
    project.folder = folder.value_or(Path());
    project.names = names.value_or(Path());
    project.model = to_text(model.value_or(Path()));
    project.pretrained = to_text(pretrained.value_or(Path()));
    project.size = checked_size(size);
    project.batch = batch;
    project.iterations = iterations;
    project.tile = tile;
    if (valid > 0) project.valid_share = valid;
    project.skip_unlabelled = skip_unlabelled;
    project.threads = hardware.device.threads;

    const auto reports = std::make_shared<Reports>();
    TrainOptions options;
    options.seconds = seconds;
    options.seed = seed;
    options.skip_unlabelled = skip_unlabelled;
    options.resume = resume;
    options.clear = clear;
    options.on_progress = [reports](const TrainProgress& progress) { reports->add(progress); };

    const auto outcome = std::make_shared<TrainedProject>();
    call_long([=](StopToken stop) { *outcome = train_on(hardware, project, options, stop); },
              [&] { reports->pass_to(on_progress); });
    const TrainedProject& run = *outcome;
    const auto if_made = [](const Path& file) { return file.empty() ? std::nullopt : std::optional(file); };
    return nb::make_tuple(run.folder, run.data, run.cfg, run.names, run.weights, if_made(run.onnx),
                          if_made(run.report),
                          run.map ? nb::object(evaluation(*run.map, run.coco, run.class_names)) : nb::none());
}

}  // namespace

void define_runs(nb::module_& module) {
    module.def("evaluate", &evaluate, "data"_a, "cfg"_a, "weights"_a, "hardware"_a, "threshold"_a.none(),
               "iou_threshold"_a, "tile"_a.none(), "skip_unlabelled"_a);
    module.def("export", &export_model, "cfg"_a, "weights"_a, "output"_a, "names"_a.none(), "size"_a.none(),
               "precision"_a, "letter_box"_a, "pixels"_a, "nms"_a, "threshold"_a.none(),
               "nms_threshold"_a.none(), "class_agnostic"_a, "max_detections"_a.none());
    module.def("parse_duration", [](const std::string& text) { return parse_duration(text); });
    module.def("train", &train, "source"_a, "hardware"_a, "seconds"_a.none(), "folder"_a.none(),
               "names"_a.none(), "model"_a.none(), "pretrained"_a.none(), "size"_a.none(), "batch"_a.none(),
               "iterations"_a.none(), "tile"_a.none(), "seed"_a.none(), "valid"_a.none(), "skip_unlabelled"_a,
               "resume"_a, "clear"_a, "on_progress"_a);
}

}  // namespace stoker::python
