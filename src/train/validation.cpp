#include "train/validation.h"

#include <algorithm>

#include "stoker/base/console.h"
#include "stoker/base/stopwatch.h"
#include "stoker/model/weights.h"

namespace stoker {
namespace {

struct Abandoned : std::exception {};

int check_interval(const Job& job, float epochs) {
    const double iterations =
        static_cast<double>(epochs) * static_cast<double>(job.images.size()) / job.model.net.batch();
    return static_cast<int>(std::clamp<double>(iterations, 100, INT_MAX));
}

}  // namespace

PredictorOptions validation_options(const Backend& backend, DataType training_type) {
    const DeviceInfo device = backend.info();
    return {.batch = device.evaluation_batch, .type = device.is_host ? DataType::f32 : training_type};
}

Validation::Validation(Backend& backend, const Job& job, const ValidationSet& set, ImageCache& cache,
                       const TrainOptions& options)
    : job_(job),
      set_(set),
      cache_(cache),
      options_{.map = options.map_options,
               .loader_threads = options.loader_threads,
               .on_progress =
                   [](size_t /*images*/) {
                       if (stop_requested()) throw Abandoned();
                   }},
      predictor_(backend, job.model, validation_options(backend, options.type)),
      interval_(check_interval(job, options.map_epochs)) {
    schedule_after(job.finished_iterations);
}

void Validation::schedule_after(int iteration) {
    const ScheduleSettings& schedule = job_.model.net.schedule;
    const int64_t next = std::max<int64_t>(schedule.burn_in, int64_t{iteration} + interval_);
    next_iteration_ = static_cast<int>(std::min<int64_t>(next, schedule.max_batches));
}

double Validation::seconds_until(int end) const {
    const int checks = end < next_iteration_ ? 0 : 1 + (end - next_iteration_) / interval_;
    return seconds_ * checks;
}

void Validation::print_status() const {
    print_line(" (next mAP calculation at {} iterations) ", next_iteration_);
    if (latest_ > 0)
        print_line(" Last accuracy mAP@{:.2f} = {:.2f} %, best = {:.2f} % ", options_.map.iou_thresh,
                   100 * latest_, 100 * best_);
}

std::optional<MapResult> Validation::measure(const Parameters& parameters) {
    const Stopwatch watch;
    predictor_.set_parameters(parameters);
    try {
        MapResult result = evaluate(predictor_, set_, cache_, options_);
        seconds_ = watch.seconds();
        return result;
    } catch (const Abandoned&) {
        return std::nullopt;
    }
}

void Validation::recall_best(const Path& weights) {
    std::error_code ignored;
    if (!std::filesystem::exists(weights, ignored)) return;
    try {
        if (const auto result = measure(read_complete_weights(weights, job_.model))) best_ = result->map;
        print_note("{} has a mAP of {:.2f} %, and will be replaced only by weights at least as good",
                   to_text(weights), 100 * best_);
    } catch (const Error& error) {
        print_warning("{} It will be replaced at the first mAP check.", error.what());
    }
}

bool Validation::check(int iteration, const Parameters& parameters) {
    schedule_after(iteration);
    const std::optional<MapResult> result = measure(parameters);
    if (!result) return false;
    write_text(Stream::out, fmt::format("\n{}", format_map_report(*result, job_.class_names)));
    latest_ = result->map;
    print_line("\n mean_average_precision (mAP@{:.2f}) = {:f} ", options_.map.iou_thresh, latest_);
    if (latest_ < best_) return false;
    best_ = latest_;
    print_line("New best mAP!");
    return true;
}

}  // namespace stoker
