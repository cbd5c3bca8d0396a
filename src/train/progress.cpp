#include "train/progress.h"

#include <algorithm>

#include "stoker/base/bytes.h"
#include "stoker/base/console.h"
#include "stoker/base/process.h"
#include "stoker/base/text.h"
#include "stoker/data/epoch.h"
#include "stoker/train/device_loader.h"
#include "train/stragglers.h"

namespace stoker {
namespace {

constexpr int kSpeedInterval = 100;

double pixels_of(Size size) {
    return static_cast<double>(size.width) * size.height;
}

/// The growth is left to RunCost.
SizeSchedule full_sizes(const NetSettings& net, uint64_t seed) {
    SizeSchedule sizes{{net.width, net.height}, net.augment, seed, net.schedule.max_batches};
    sizes.augment.size_start = 1;
    return sizes;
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

std::optional<double> TimeLeft::seconds(double iterations) const {
    if (recent_pixels_ == 0) return std::nullopt;
    return iterations * mean_pixels_ * recent_seconds_ / recent_pixels_;
}

Progress::Progress(const Machines& machines, const ReplicaGroup& group, const Job& job,
                   const TrainOptions& options, const RunState& run, int end, size_t device_bytes,
                   Monitor* monitor)
    : machines_(machines),
      group_(group),
      job_(job),
      options_(options),
      schedule_(run.schedule),
      first_(run.iteration),
      end_(end),
      device_bytes_(device_bytes),
      monitor_(monitor),
      bar_("Training", end - first_, false),
      cost_(job.model, run.schedule),
      time_left_(full_sizes(job.model.net, schedule_.seed), first_, end),
      size_{job.model.net.width, job.model.net.height} {}

void Progress::print_start() const {
    const Model& model = job_.model;
    const NetSettings& net = model.net;
    const LoaderStats loader = group_.loader().stats();
    const bool on_host = machines_.backends[0]->info().is_host;
    for (const Backend* backend : machines_.backends.first(on_host ? 1 : machines_.backends.size()))
        print_line("Device:    {}", backend->info().name);
    print_line("Precision: {}{}", name_of(options_.type),
               options_.type == DataType::f32   ? ""
               : options_.type == DataType::f16 ? ", with fp32 master weights and loss scaling"
                                                : ", with fp32 master weights");
    print_line("Network:   {} layers, {:.2f} million parameters, {:.2f} GFLOP for an image of {}x{}",
               model.layers.size(), static_cast<double>(model.trainable_count) / 1e6,
               model.forward_flops() / 1e9, net.width, net.height);
    print_line("Images:    {} for training with {} boxes{}", job_.images.size(), job_.images.truth_count(),
               job_.validation ? fmt::format(", {} for validation", job_.validation->images.size()) : "");
    print_line("Loader:    {} thread{}, with a cache of up to {}{}", loader.threads,
               loader.threads == 1 ? "" : "s", format_bytes(loader.cache.budget_bytes),
               loader.feeds_device
                   ? fmt::format("; the GPU paints, and keeps up to {}",
                                 format_bytes(group_.device_loader()->stats().resident.budget_bytes))
                   : "");
    print_line("Memory:    {} for the network, {} for batches", format_bytes(device_bytes_),
               format_bytes(loader.ring_bytes));
    print_line("Run:       iterations {} to {}, batch {} in {} subdivision{}, seed {}", first_ + 1, end_,
               net.batch(), net.subdivisions, net.subdivisions == 1 ? "" : "s", schedule_.seed);
    print_recipe();
    if (options_.seconds)
        print_line("Time:      {}, to which the number of iterations will be fitted",
                   format_duration(*options_.seconds));
    if (const int replicas = machines_.replicas(); replicas > 1) {
        print_line("Replicas:  {}{}, averaged every {} step{} through {}", replicas,
                   machines_.ranks.size() > 1 ? fmt::format(" in {} processes", machines_.ranks.size()) : "",
                   options_.sync.every, options_.sync.every == 1 ? "" : "s", group_.transport());
        const float first = schedule_.scale_at(net, first_);
        print_line(
            "Effective: batch {}, in steps of {} iterations; rate {:g}, which is {:.3g} times the cfg's{}",
            replicas * net.batch(), replicas, net.schedule.learning_rate * schedule_.scale, schedule_.scale,
            first < schedule_.scale ? fmt::format(", eased in from {:.3g} times", first) : "");
    }
    print_line("Learning Rate: {:g}, Momentum: {:g}, Decay: {:g}", net.schedule.learning_rate,
               net.optimizer.momentum, net.optimizer.decay);
}

void Progress::print_recipe() const {
    const NetSettings& net = job_.model.net;
    const FineTuneSettings& tuning = net.fine_tune;
    if (tuning.frozen_layers > 0) print_line("Frozen:    layers 0 to {}", tuning.frozen_layers - 1);
    if (tuning.backbone > tuning.frozen_layers) {
        print_line("Backbone:  layers {} to {} learn at {:g} times the rate{}", tuning.frozen_layers,
                   tuning.backbone - 1, tuning.backbone_rate,
                   tuning.frozen_start > 0
                       ? fmt::format(", after {:.0f}% of the run", 100 * tuning.frozen_start)
                       : "");
    }
    if (net.augment.tile) {
        print_line("Tiles:     at {:g} times the photos' resolution; in an epoch, a photo gives about {:.0f}",
                   net.augment.tile_scale,
                   samples_per_image(job_.images, net.augment, {net.width, net.height}));
    }
}

void Progress::time_steps(size_t steps) {
    if (steps == 0) return;
    double averaging = 0;
    for (const ReplicaSeconds& seconds : group_.seconds())
        averaging += seconds.averaging / machines_.local_replicas();
    step_averaging_seconds_ =
        (averaging - std::exchange(averaging_seconds_, averaging)) / static_cast<double>(steps);
    step_seconds_ = clock_.lap() / static_cast<double>(steps);
}

void Progress::print_step(const FinishedStep& step, const RunState& run, const Validation* validation) {
    const StepFigures& figures = step.figures;
    const int iteration = step.iteration();
    const int replicas = machines_.replicas();
    ++steps_;
    skipped_updates_ = figures.skipped_updates;
    seconds_ += step_seconds_;
    waited_seconds_ += figures.waited_seconds;
    time_left_.add(step_seconds_ / replicas / (step.values.backbone_frozen ? cost_.frozen() : 1), step.size);
    sample_utilisation();

    std::optional<double> left =
        time_left_.seconds(cost_.between(iteration, end_, job_.model.net.schedule.max_batches));
    if (left && validation != nullptr) *left += validation->seconds_until(end_);

    if (std::exchange(size_, step.size) != step.size)
        print_line("Resizing to {} x {}", step.size.width, step.size.height);
    if (std::exchange(backbone_frozen_, step.values.backbone_frozen) && !step.values.backbone_frozen)
        print_line("The backbone learns from here on");
    if (options_.verbose) print_head_figures(step);
    print_line("Loaded: {:f} seconds", figures.waited_seconds);
    if (validation != nullptr) print_status(validation->status());
    // Darknet's count of images has the replicas in it twice.
    print_line(" {}: {:f}, {:f} avg loss, {:f} rate, {:f} seconds, {} images, {:f} hours left", iteration,
               figures.loss, run.average_loss, step.values.learning_rate, step_seconds_,
               int64_t{iteration} * job_.model.net.batch() * replicas, left ? *left / 3600 : -1.0);
    bar_.show(iteration - first_);
    if (monitor_ != nullptr) record(step, run.average_loss);
    if (options_.on_progress) {
        options_.on_progress({iteration, end_, figures.loss, run.average_loss, step.values.learning_rate,
                              left, run.map.latest >= 0 ? std::optional(run.map.latest) : std::nullopt});
    }

    if (const auto verdict = diagnosis_.observe(group_.loader().stats(), step_seconds_)) {
        print_warning("{}{}", busy_ ? fmt::format("The GPU is {:.0f}% busy. ", 100 * *busy_) : "",
                      verdict->advice);
    }
    if (steps_ % kSpeedInterval == 0 && iteration < end_) {
        print_speed();
        print_replicas(false);
    }
}

// Scripts look for these above every iteration, but a person needs them only when they change.
void Progress::print_status(std::string lines) {
    if (lines == status_) return write_for_scripts(lines);
    status_ = std::move(lines);
    write_text(Stream::out, status_);
}

void Progress::record(const FinishedStep& step, float average_loss) const {
    const StepFigures& figures = step.figures;
    const int batch = job_.model.net.batch();
    const double data = std::min<double>(figures.waited_seconds, step_seconds_);
    const double averaging = std::clamp(step_averaging_seconds_, 0.0, step_seconds_ - data);
    monitor_->add(StepRecord{.iteration = step.iteration(),
                             .images = int64_t{step.iteration()} * batch,
                             .loss = figures.loss,
                             .average_loss = average_loss,
                             .box_loss = figures.box_loss,
                             .object_loss = figures.object_loss,
                             .class_loss = figures.class_loss,
                             .learning_rate = step.values.learning_rate,
                             .gradient_norm = figures.gradient_norm,
                             .images_per_second = batch * machines_.replicas() / step_seconds_,
                             .data_seconds = data,
                             .compute_seconds = step_seconds_ - data - averaging,
                             .averaging_seconds = averaging,
                             .host_bytes = peak_memory(),
                             .device_bytes = device_bytes_});
}

// One reading covers a second at most, and one taken at the end of the run would find the device idle.
void Progress::sample_utilisation() {
    constexpr double kSampleSeconds = 0.25;
    if (seconds_ < next_busy_sample_) return;
    next_busy_sample_ = seconds_ + kSampleSeconds;
    const auto busy = machines_.backends[0]->utilisation();
    if (!busy) return;
    busy_ = 0.7F * busy_.value_or(*busy) + 0.3F * *busy;
    busy_sum_ += *busy;
    ++busy_samples_;
}

void Progress::print_head_figures(const FinishedStep& step) const {
    for (size_t i = 0; i < step.heads.size(); ++i) {
        const HeadFigures& head = step.heads[i];
        print_note("head {}: {:.0f} assigned boxes, mean IoU {:.3f}, {} {:.3f} of boxes and {:.3f} of scores",
                   job_.model.heads[i], head.assignments, head.iou_sum / std::max(head.assignments, 1.F),
                   job_.model.head(i).anchors() != nullptr ? "squared deltas" : "loss", head.box_cost,
                   head.score_cost);
    }
}

void Progress::print_speed() {
    std::string line = fmt::format("Speed: {:.1f} images/s, {:.1f}% of the time waiting for data",
                                   steps_ / seconds_ * job_.model.net.batch() * machines_.replicas(),
                                   100 * waited_seconds_ / seconds_);
    if (busy_) {
        const float busy = busy_samples_ > 0 ? busy_sum_ / static_cast<float>(busy_samples_) : *busy_;
        line += fmt::format(", GPU {:.0f}% busy", 100 * busy);
    }
    if (skipped_updates_ > 0) line += fmt::format(", {} updates skipped after an overflow", skipped_updates_);
    const LoaderStats loader = group_.loader().stats();
    print_line(
        "{}. Cache: {}{}", line, loader.cache.text(),
        loader.feeds_device ? fmt::format(". On the GPU: {}", group_.device_loader()->stats().text()) : "");
    busy_sum_ = 0;
    busy_samples_ = 0;
}

void Progress::print_replicas(bool always) {
    if (machines_.replicas() == 1 || (straggler_named_ && !always)) return;
    std::vector<ReplicaSeconds> all, theirs;
    for (const std::string& message : machines_.ranks.exchange(ByteWriter()(group_.seconds()).bytes)) {
        ByteReader{message}(theirs);
        all.insert(all.end(), theirs.begin(), theirs.end());
    }
    constexpr double kLongEnoughToJudge = 5;
    const std::string verdict =
        all[0].total() < kLongEnoughToJudge ? "" : name_straggler(group_.names(), all);
    straggler_named_ = !verdict.empty();
    if (always || straggler_named_) write_text(Stream::out, format_replica_table(group_.names(), all));
    if (straggler_named_) print_warning("{}", verdict);
}

void Progress::set_end(int end) {
    end_ = end;
    bar_.set_total(end - first_);
}

void Progress::print_end() {
    if (steps_ == 0) return;
    print_speed();
    print_replicas(true);
    print_line("Trained {} iterations in {}, with a peak of {} of host memory", steps_ * machines_.replicas(),
               format_duration(seconds_), format_bytes(peak_memory()));
    // On a terminal they have scrolled away long ago.
    if (job_.warnings > 0 && is_terminal(Stream::out)) {
        print_note("The run began with {} warning{} about its input. See `darknet detector check {} {}`.",
                   job_.warnings, job_.warnings == 1 ? "" : "s", shell_word(to_text(options_.data)),
                   shell_word(to_text(options_.cfg)));
    }
}

}  // namespace stoker
