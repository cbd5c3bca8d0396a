#include "train/progress.h"

#include <algorithm>

#include "stoker/base/console.h"
#include "stoker/base/text.h"

namespace stoker {
namespace {

constexpr int kSpeedInterval = 100;

double pixels_of(Size size) {
    return static_cast<double>(size.width) * size.height;
}

}  // namespace

TimeLeft::TimeLeft(const SizeSchedule& sizes, int finished_iterations, int end) {
    constexpr int64_t kSamples = 1000;
    for (int64_t i = 0; i < kSamples; ++i) {
        mean_pixels_ +=
            pixels_of(sizes.at(finished_iterations + (end - finished_iterations) * i / kSamples)) / kSamples;
    }
}

void TimeLeft::add(double seconds, Size size) {
    constexpr double kKeep = 0.99;  // about the last hundred iterations
    if (!std::exchange(warm_, true)) return;
    recent_seconds_ = kKeep * recent_seconds_ + seconds;
    recent_pixels_ = kKeep * recent_pixels_ + pixels_of(size);
}

std::optional<double> TimeLeft::seconds(int iterations) const {
    if (recent_pixels_ == 0) return std::nullopt;
    return iterations * mean_pixels_ * recent_seconds_ / recent_pixels_;
}

Progress::Progress(const Backend& backend, const Job& job, const TrainOptions& options,
                   const SizeSchedule& sizes, int end)
    : backend_(backend),
      job_(job),
      options_(options),
      end_(end),
      time_left_(sizes, job.finished_iterations, end),
      size_(sizes.base) {}

void Progress::print_start(size_t device_bytes, const LoaderStats& loader) const {
    const Model& model = job_.model;
    const NetSettings& net = model.net;
    if (options_.verbose) write_text(Stream::err, format_layer_table(model));
    print_line("Device:    {}", backend_.info().name);
    print_line("Precision: {}{}", name_of(options_.type),
               options_.type == DataType::f32   ? ""
               : options_.type == DataType::f16 ? ", with fp32 master weights and loss scaling"
                                                : ", with fp32 master weights");
    print_line("Network:   {} layers, {:.2f} million parameters, {:.2f} GFLOP for an image of {}x{}",
               model.layers.size(), static_cast<double>(model.trainable_count) / 1e6,
               model.forward_flops() / 1e9, net.width, net.height);
    print_line("Images:    {} for training with {} boxes{}", job_.images.size(), job_.images.truth_count(),
               job_.validation ? fmt::format(", {} for validation", job_.validation->images.size()) : "");
    print_line("Loader:    {} thread{}, with a cache of up to {}", loader.threads,
               loader.threads == 1 ? "" : "s", format_bytes(loader.cache.budget_bytes));
    print_line("Memory:    {} for the network, {} for batches", format_bytes(device_bytes),
               format_bytes(loader.ring_bytes));
    print_line("Run:       iterations {} to {}, batch {} in {} subdivision{}, seed {}",
               job_.finished_iterations + 1, end_, net.batch(), net.subdivisions,
               net.subdivisions == 1 ? "" : "s", options_.seed);
    print_line("Learning Rate: {:g}, Momentum: {:g}, Decay: {:g}", net.schedule.learning_rate,
               net.optimizer.momentum, net.optimizer.decay);
}

void Progress::print_step(const FinishedStep& step, const LoaderStats& loader, const Validation* validation) {
    const StepResult& result = step.result;
    const int iteration = step.iteration();
    const double seconds = clock_.lap();
    ++steps_;
    if (is_finite(result.loss))
        average_loss_ = average_loss_ == 0 ? result.loss : 0.9F * average_loss_ + 0.1F * result.loss;
    skipped_updates_ = result.loss_scale.skipped_updates;
    seconds_ += seconds;
    waited_seconds_ += step.waited_seconds;
    time_left_.add(seconds, step.size);
    sample_utilisation();

    std::optional<double> left = time_left_.seconds(end_ - iteration);
    if (left && validation != nullptr) *left += validation->seconds_until(end_);

    if (std::exchange(size_, step.size) != step.size)
        print_line("Resizing to {} x {}", step.size.width, step.size.height);
    if (options_.verbose) print_head_figures(result);
    print_line("Loaded: {:f} seconds", step.waited_seconds);
    if (validation != nullptr) validation->print_status();
    print_line(" {}: {:f}, {:f} avg loss, {:f} rate, {:f} seconds, {} images, {:f} hours left", iteration,
               result.loss, average_loss_, result.values.learning_rate, seconds,
               int64_t{iteration} * job_.model.net.batch(), left ? *left / 3600 : -1.0);

    if (const auto verdict = diagnosis_.observe(loader, seconds)) {
        print_warning("{}{}", busy_ ? fmt::format("The GPU is {:.0f}% busy. ", 100 * *busy_) : "",
                      verdict->advice);
    }
    if (iteration % kSpeedInterval == 0 && iteration < end_) {
        print_speed(loader);
        busy_sum_ = 0;
        busy_samples_ = 0;
    }
}

// One reading covers a second at most, and one taken at the end of the run would find the device idle.
void Progress::sample_utilisation() {
    constexpr double kSampleSeconds = 0.25;
    if (seconds_ < next_busy_sample_) return;
    next_busy_sample_ = seconds_ + kSampleSeconds;
    const auto busy = backend_.utilisation();
    if (!busy) return;
    busy_ = 0.7F * busy_.value_or(*busy) + 0.3F * *busy;
    busy_sum_ += *busy;
    ++busy_samples_;
}

void Progress::print_head_figures(const StepResult& result) const {
    for (size_t i = 0; i < result.heads.size(); ++i) {
        const HeadFigures& head = result.heads[i];
        print_note(
            "head {}: {:.0f} assigned boxes, mean IoU {:.3f}, squared deltas {:.3f} of boxes and {:.3f} of "
            "scores",
            job_.model.heads[i], head.assignments, head.iou_sum / std::max(head.assignments, 1.F),
            head.box_squares, head.score_squares);
    }
}

void Progress::print_speed(const LoaderStats& loader) const {
    std::string line =
        fmt::format("Speed: {:.1f} images/s, {:.1f}% of the time waiting for data",
                    steps_ / seconds_ * job_.model.net.batch(), 100 * waited_seconds_ / seconds_);
    if (busy_) {
        const float busy = busy_samples_ > 0 ? busy_sum_ / static_cast<float>(busy_samples_) : *busy_;
        line += fmt::format(", GPU {:.0f}% busy", 100 * busy);
    }
    if (skipped_updates_ > 0) line += fmt::format(", {} updates skipped after an overflow", skipped_updates_);
    print_line("{}. Cache: {}", line, loader.cache.text());
}

void Progress::print_end(const LoaderStats& loader) const {
    if (steps_ == 0) return;
    print_speed(loader);
    print_line("Trained {} iterations in {}, with a peak of {} of host memory", steps_,
               format_duration(seconds_), format_bytes(peak_memory()));
}

}  // namespace stoker
