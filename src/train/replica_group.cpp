#include "stoker/train/replica_group.h"

#include <atomic>
#include <cmath>

#include "stoker/base/bytes.h"
#include "stoker/base/console.h"
#include "stoker/base/stopwatch.h"
#include "stoker/cluster/averaging.h"
#include "stoker/cluster/replica_threads.h"
#include "train/pipeline.h"

namespace stoker {
namespace {

std::vector<std::string> local_names(const Machines& machines) {
    std::vector<std::string> names;
    for (const Backend* backend : machines.backends) {
        names.push_back(backend->info().is_host
                            ? fmt::format("replica {}", machines.first_replica() + names.size())
                            : fmt::format("GPU {}", backend->native_queue().device));
    }
    return names;
}

std::vector<std::string> all_names(const Machines& machines) {
    if (machines.ranks.size() == 1) return local_names(machines);
    ByteWriter mine;
    for (const std::string& name : local_names(machines))
        mine(fmt::format("{} of {}", name, machines.ranks.name(machines.ranks.rank())));
    std::vector<std::string> names;
    for (const std::string& theirs : machines.ranks.exchange(mine.bytes)) {
        for (ByteReader reader(theirs); !reader.rest().empty();) reader(names.emplace_back());
    }
    return names;
}

void add_share(StepFigures& all, const StepFigures& one, int replicas) {
    for (const auto mean :
         {&StepFigures::loss, &StepFigures::box_loss, &StepFigures::object_loss, &StepFigures::class_loss,
          &StepFigures::gradient_norm, &StepFigures::waited_seconds}) {
        all.*mean += one.*mean / static_cast<float>(replicas);
    }
    all.skipped_updates += one.skipped_updates;
    all.skips_in_a_row = std::max(all.skips_in_a_row, one.skips_in_a_row);
}

std::unique_ptr<DeviceLoader> make_device_loader(const Machines& machines, const Dataset& dataset,
                                                 ImageCache& cache, const LoaderOptions& loading,
                                                 const GroupOptions& options) {
    const std::string why_not = DeviceLoader::why_not(machines.backends, options.loader_device);
    if (why_not.empty()) {
        return std::make_unique<DeviceLoader>(machines.backends, dataset, cache, loading,
                                              options.reserved_device_bytes, options.device_cache_bytes);
    }
    if (options.loader_device == LoaderDevice::cuda)
        fail("-loader_device cuda cannot be used, as {}", why_not);
    return nullptr;
}

}  // namespace

LoaderOptions loader_options(const Machines& machines, const Model& model, const GroupOptions& options) {
    const NetSettings& net = model.net;
    Backend& first = *machines.backends[0];
    return {.augment = net.augment,
            .width = net.width,
            .height = net.height,
            .channels = net.channels,
            .batch_images = net.batch(),
            .seed = options.seed,
            .first_iteration = options.finished_iterations,
            .max_batches = net.schedule.max_batches,
            .threads = options.loader_threads,
            .shard_index = machines.first_replica(),
            .shard_count = machines.replicas(),
            .local_shards = machines.local_replicas(),
            .cores = machines.ranks.own_cores(),
            .held_batches = first.info().steps_ahead + 1,
            .allocate = [&first](size_t bytes) { return first.allocate_pinned(bytes); }};
}

ReplicaOptions replica_options(const Model& model, DataType type, int replicas) {
    const Size largest = SizeSchedule{{model.net.width, model.net.height}, model.net.augment}.largest();
    // Each replica sees only its share of the mini-batches, so the rolling statistics must move that much
    // faster to keep up with the weights.
    const auto rolling_rate =
        static_cast<float>(1 - std::pow(1 - double{ReplicaOptions().rolling_rate}, replicas));
    return {type, largest.width, largest.height, rolling_rate};
}

class ReplicaGroup::State {
public:
    State(const Machines& machines, const Model& model, const Parameters& parameters, const Dataset& dataset,
          ImageCache& cache, const GroupOptions& options)
        : machines_(machines),
          dataset_(dataset),
          cache_(cache),
          options_(options),
          loading_(loader_options(machines, model, options)),
          submitted_(options.finished_iterations),
          names_(all_names(machines)),
          device_loader_(make_device_loader(machines, dataset, cache, loading_, options)),
          loader_(std::make_unique<Loader>(dataset, cache, loading_)),
          members_(machines.local_replicas()),
          threads_(machines.replicas() == 1 ? ReplicaThreads()
                                            : ReplicaThreads(local_names(machines), thread_hooks())) {
        machines.ranks.together([&] {
            const auto start = [&](int i) {
                members_[i].pipeline =
                    std::make_unique<Pipeline>(*machines.backends[i], model, parameters,
                                               replica_options(model, options.type, machines.replicas()));
            };
            threads_.run(start, HUGE_VAL);  // planning takes as long as it takes
            if (options.loader_device == LoaderDevice::cuda) start_loader_on_devices();
        });
        if (machines.replicas() == 1) return;
        start_averaging(model.parameter_count);
        restore(submitted_, parameters, {});
    }

    ~State() {
        if (averager_ && std::uncaught_exceptions() > 0) averager_->abort();
    }

    Round run_round(const Schedule& schedule, const std::function<void(const Batch&)>& inspect) {
        const Stopwatch watch;
        const int replicas = machines_.replicas();
        const int64_t steps_left = (loading_.max_batches - submitted_ + replicas - 1) / replicas;
        const int steps =
            averager_ ? static_cast<int>(std::min<int64_t>(options_.sync.every, steps_left)) : 1;
        const double waited_before = data_seconds();
        each([&](int i) {
            const Stopwatch busy;
            Member& member = members_[i];
            if (averager_) member.pipeline->replica().parameters_changed();
            for (int step = 1; step <= steps; ++step) {
                BatchLease batch = loader_->next(i);
                const PaintedBatch painted =
                    device_loader_ ? device_loader_->paint(i, *batch) : PaintedBatch{};
                member.data_seconds += batch->waited_seconds + painted.decode_seconds;
                if (i == 0 && inspect) {
                    if (device_loader_) device_loader_->download(i, *batch, painted);
                    inspect(*batch);
                }
                member.pipeline->submit(std::move(batch),
                                        schedule(submitted_ + step * replicas, machines_.first_replica() + i),
                                        painted);
                threads_.progress(i);
            }
            if (averager_) averager_->arrive(i);
            member.busy_seconds += busy.seconds();
        });
        submitted_ += steps * replicas;
        // Ranks meet here first, where one that is missing can be named.
        Round round = gather_round();
        if (averager_) on_first_thread([&] { averager_->average(buffers_); });
        seconds_ += watch.seconds();
        if (device_loader_) watch_loader(watch.seconds(), data_seconds() - waited_before);
        return round;
    }

    Round drain() {
        const Stopwatch watch;
        each([&](int i) {
            while (members_[i].pipeline->collect()) threads_.progress(i);
        });
        seconds_ += watch.seconds();
        return gather_round();
    }

    void restore(int iteration, const Parameters& parameters, std::span<const OptimizerState> optimizers) {
        if (std::exchange(submitted_, iteration) != iteration) restart_loader();
        const OptimizerState fresh;
        each([&](int i) {
            members_[i].pipeline->restore(parameters, optimizers.empty() ? fresh : optimizers[i]);
        });
    }

    void set_max_batches(int max_batches) {
        loading_.max_batches = max_batches;
        const AugmentSettings& augment = loading_.augment;
        if (augment.random > 0 || augment.mosaic_off > 0 || augment.size_start < 1) restart_loader();
    }

    void each(const std::function<void(int)>& work) { threads_.run(work, options_.sync.timeout); }

    std::vector<ReplicaSeconds> seconds() const {
        const std::vector<double> queued = averager_ ? averager_->queue_seconds() : std::vector<double>{0};
        std::vector<ReplicaSeconds> all;
        for (const Member& member : members_) {
            const double averaging = queued.empty() ? seconds_ - member.busy_seconds : queued[all.size()];
            all.push_back(
                {std::max(0.0, seconds_ - member.data_seconds - averaging), member.data_seconds, averaging});
        }
        return all;
    }

private:
    friend class ReplicaGroup;

    struct Member {
        std::unique_ptr<Pipeline> pipeline;
        double busy_seconds = 0, data_seconds = 0;
    };

    void restart_loader() {
        loading_.first_iteration = submitted_;
        loader_.reset();  // first, or there would be two rings
        loader_ = std::make_unique<Loader>(dataset_, cache_, loading_);
    }

    /// The mean over this process's replicas.
    double data_seconds() const {
        double sum = 0;
        for (const Member& member : members_) sum += member.data_seconds;
        return sum / static_cast<double>(members_.size());
    }

    /// Returns why the devices cannot paint; empty if they now do.
    std::string move_loader(bool forced) {
        std::string why_not = device_loader_->start(forced, [this](const auto& work) { each(work); });
        if (why_not.empty()) loader_->set_feed(loading_.feed = device_loader_->feed());
        return why_not;
    }

    void start_loader_on_devices() {
        if (const std::string why_not = move_loader(true); !why_not.empty())
            fail("the loader cannot run on the GPU: {}. With -loader_device cpu it stays on the host.",
                 why_not);
        restart_loader();
    }

    /// Each process decides for itself, as a sample is the same wherever it is painted.
    void watch_loader(double seconds, double waited_seconds) {
        if (loading_.feed != nullptr) {
            const std::string why_not = named_decoder_ ? "" : device_loader_->stats().why_no_decoder;
            if (why_not.empty()) return;
            print_note("The host decodes the images that no cache has room for, as {}.", why_not);
            named_decoder_ = true;
        } else if (const auto share = wait_watch_.observe(seconds, waited_seconds)) {
            const std::string why_not = move_loader(false);
            print_note("Training waits for data {:.0f}% of the time, {}.", 100 * *share,
                       why_not.empty() ? "so the loader moves to the GPU"
                                       : "but the loader stays on the host: " + why_not);
            if (!why_not.empty()) device_loader_.reset();
        }
    }

    ReplicaThreads::Hooks thread_hooks() {
        return {.poll =
                    [this] {
                        if (averaging_) averager_->check();
                    },
                .late = [this] { return averaging_ ? averager_->late_replicas() : std::vector<int>(); },
                .abort =
                    [this] {
                        if (averaging_) averager_->abort();
                    },
                .stuck =
                    [this](const std::string& fault) {
                        if (options_.before_stuck) options_.before_stuck();
                        if (options_.sync.on_stuck) options_.sync.on_stuck(fault);
                        print_warning("{} The run cannot end until that device answers.", fault);
                    }};
    }

    /// So that the caller is free to keep watch.
    void on_first_thread(const std::function<void()>& work) {
        each([&](int i) {
            if (i == 0) work();
        });
    }

    void start_averaging(size_t count) {
        for (Member& member : members_) buffers_.push_back(member.pipeline->replica().parameters());
        Ranks& ranks = machines_.ranks;
        int wrong = -1;
        on_first_thread([&] {
            averager_ = machines_.backends[0]->info().is_host
                            ? make_host_averager(count, ranks)
                            : make_cuda_averager(machines_.backends, count, ranks, options_.sync.transport,
                                                 options_.sync.timeout);
            averaging_ = true;
        });
        const std::string advice = machines_.backends[0]->info().is_host
                                       ? ""
                                       : " Between GPUs the usual cause is PCI ACS or an IOMMU: turn them "
                                         "off, or set NCCL_P2P_DISABLE=1.";
        try {
            on_first_thread(
                [&] { wrong = find_wrong_average(*averager_, machines_.backends, buffers_, count, ranks); });
        } catch (const Error& error) {
            fail("the trial of averaging by {} failed.{}\n{}", averager_->name(), advice, error.what());
        }
        ranks.together([&] {
            if (wrong < 0) return;
            fail(
                "a known pattern came back wrong on {} after an average by {}, so training would be "
                "wasted.{}",
                names_[machines_.first_replica() + wrong], averager_->name(), advice);
        });
    }

    /// Every replica has collected the same steps, as all keep the same number in flight.
    Round gather_round() {
        Round round;
        std::vector<StepFigures> figures;
        for (Member& member : members_) {
            std::vector<FinishedStep> steps = member.pipeline->take_finished();
            for (const FinishedStep& step : steps) figures.push_back(step.figures);
            if (round.steps.empty()) round.steps = std::move(steps);
        }
        for (FinishedStep& step : round.steps) step.figures = {};
        for (const std::string& message :
             machines_.ranks.exchange(ByteWriter()(options_.stop.requested(), figures).bytes)) {
            bool stop = false;
            ByteReader{message}(stop, figures);
            round.stop_requested |= stop;
            for (size_t i = 0; i < figures.size(); ++i)
                add_share(round.steps[i % round.steps.size()].figures, figures[i], machines_.replicas());
        }
        return round;
    }

    Machines machines_;
    const Dataset& dataset_;
    ImageCache& cache_;
    GroupOptions options_;
    LoaderOptions loading_;
    int submitted_;
    double seconds_ = 0;
    std::vector<std::string> names_;
    std::unique_ptr<DeviceLoader> device_loader_;
    WaitWatch wait_watch_;
    bool named_decoder_ = false;
    std::unique_ptr<Loader> loader_;
    std::vector<Member> members_;
    std::vector<float*> buffers_;
    std::unique_ptr<Averager> averager_;
    std::atomic<bool> averaging_ = false;  ///< Tells the thread that keeps watch that there is an averager.
    ReplicaThreads threads_;
};

ReplicaGroup::ReplicaGroup(const Machines& machines, const Model& model, const Parameters& parameters,
                           const Dataset& dataset, ImageCache& cache, const GroupOptions& options)
    : state_(std::make_unique<State>(machines, model, parameters, dataset, cache, options)) {}

ReplicaGroup::~ReplicaGroup() = default;

int ReplicaGroup::submitted() const {
    return state_->submitted_;
}

Round ReplicaGroup::run_round(const Schedule& schedule, const std::function<void(const Batch&)>& inspect) {
    return state_->run_round(schedule, inspect);
}

Round ReplicaGroup::drain() {
    return state_->drain();
}

void ReplicaGroup::queue_snapshot() {
    each([&](int i) { state_->members_[i].pipeline->replica().queue_snapshot(); });
}

std::vector<Snapshot> ReplicaGroup::take_snapshot() {
    std::vector<Snapshot> snapshots(state_->members_.size());
    each([&](int i) { snapshots[i] = state_->members_[i].pipeline->replica().take_snapshot(); });
    return snapshots;
}

void ReplicaGroup::restore(int iteration, const Parameters& parameters,
                           std::span<const OptimizerState> optimizers) {
    state_->restore(iteration, parameters, optimizers);
}

void ReplicaGroup::set_max_batches(int max_batches) {
    state_->set_max_batches(max_batches);
}

void ReplicaGroup::abort() {
    if (state_->averager_) state_->averager_->abort();
}

void ReplicaGroup::each(const std::function<void(int)>& work) {
    state_->each(work);
}

void ReplicaGroup::progress(int replica) {
    state_->threads_.progress(replica);
}

std::vector<ReplicaSeconds> ReplicaGroup::seconds() const {
    return state_->seconds();
}

const std::vector<std::string>& ReplicaGroup::names() const {
    return state_->names_;
}

std::string ReplicaGroup::transport() const {
    return state_->averager_ ? state_->averager_->name() : "";
}

const Loader& ReplicaGroup::loader() const {
    return *state_->loader_;
}

const DeviceLoader* ReplicaGroup::device_loader() const {
    return state_->device_loader_.get();
}

}  // namespace stoker
