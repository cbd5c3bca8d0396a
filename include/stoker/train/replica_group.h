#pragma once

#include "stoker/base/stop_token.h"
#include "stoker/cluster/ranks.h"
#include "stoker/data/loader.h"
#include "stoker/engine/replica.h"

namespace stoker {

class DeviceLoader;

/// Where a run computes: one back end for each replica of this process, and the other processes.
struct Machines {
    std::span<Backend* const> backends;
    Ranks& ranks;

    int local_replicas() const { return static_cast<int>(backends.size()); }
    int replicas() const { return local_replicas() * ranks.size(); }
    /// The number, among all, of this process's first replica.
    int first_replica() const { return local_replicas() * ranks.rank(); }
};

struct SyncOptions {
    int every = 4;  ///< Steps between averages.
    double timeout = 600;
    Transport transport = Transport::automatic;
    /// Called, with the fault, when a device hangs and cannot be released. No thread can be taken from a
    /// driver, so the only way out is to end the process. Otherwise the run waits for the device, and then
    /// throws.
    std::function<void(const std::string& fault)> on_stuck;
};

struct GroupOptions {
    DataType type = DataType::f32;
    uint64_t seed = 0;
    int finished_iterations = 0;
    int loader_threads = 0;  ///< 0 is automatic.
    SyncOptions sync;
    StopToken stop;
    /// Called before `sync.on_stuck`, which may end the process.
    std::function<void()> before_stuck;
    LoaderDevice loader_device = LoaderDevice::cpu;
    /// For the images on each device. Without it, most of what `reserved_device_bytes` leaves free.
    std::optional<uint64_t> device_cache_bytes;
    size_t reserved_device_bytes = 0;  ///< What the run needs on each device, its replica included.
};

LoaderOptions loader_options(const Machines& machines, const Model& model, const GroupOptions& options);
ReplicaOptions replica_options(const Model& model, DataType type, int replicas = 1);

/// What one replica reports of a step, or all of them together.
struct StepFigures {
    // Together, these are means.
    float loss = 0, box_loss = 0, object_loss = 0, class_loss = 0, gradient_norm = 0;
    float waited_seconds = 0;  ///< For the batch.

    int32_t skipped_updates = 0;  ///< So far; together, the sum.
    int32_t skips_in_a_row = 0;   ///< Together, the most.
};

/// One step of every replica. It counts as one iteration for each.
struct FinishedStep {
    StepValues values;
    Size size;
    StepFigures figures;
    std::vector<HeadFigures> heads;  ///< Of this process's first replica.

    int iteration() const { return values.iteration; }
};

struct Round {
    /// On a GPU, figures come back a few steps late.
    std::vector<FinishedStep> steps;
    bool stop_requested = false;  ///< Of any process.
};

/// Where a replica's time has gone so far.
struct ReplicaSeconds {
    double compute = 0, data = 0, averaging = 0;

    double total() const { return compute + data + averaging; }
};

/// The replicas of a run, their loader and their averaging. Each replica has a thread of its own, and they
/// meet only at averages. Every process must make the same calls.
class ReplicaGroup {
public:
    /// The values for a replica, by its number among all, in the step that ends at an iteration.
    using Schedule = std::function<StepValues(int iteration, int replica)>;

    /// Proves the path of the averages with a known pattern.
    ReplicaGroup(const Machines& machines, const Model& model, const Parameters& parameters,
                 const Dataset& dataset, ImageCache& cache, const GroupOptions& options);
    ~ReplicaGroup();

    /// The iteration at which the queued steps end.
    int submitted() const;
    /// Queues the steps up to the next average, or to max_batches, and that average. With one replica that is
    /// one step. `inspect` sees the batches of the first replica.
    Round run_round(const Schedule& schedule, const std::function<void(const Batch&)>& inspect = {});
    /// Waits for the steps in flight.
    Round drain();

    void queue_snapshot();
    /// Waits for it. There is one for each of this process's replicas.
    std::vector<Snapshot> take_snapshot();
    /// With no step in flight, goes on from another state. `optimizers` is empty, or has one for each of this
    /// process's replicas.
    void restore(int iteration, const Parameters& parameters, std::span<const OptimizerState> optimizers);

    /// With no step in flight, moves the end of the run.
    void set_max_batches(int max_batches);

    /// After a fault. An average in flight may be waiting for a rank that will never come, and freeing device
    /// memory would wait for that average.
    void abort();

    /// Calls work(replica) on the thread of each of this process's replicas. Long work must call progress().
    void each(const std::function<void(int)>& work);
    void progress(int replica);

    /// Of this process's replicas.
    std::vector<ReplicaSeconds> seconds() const;
    /// Of all replicas: "GPU 1", "GPU 1 of rank 2 on node7", "replica 3".
    const std::vector<std::string>& names() const;
    /// Empty with one replica.
    std::string transport() const;
    const Loader& loader() const;
    /// Null if only the host may paint.
    const DeviceLoader* device_loader() const;

private:
    class State;
    std::unique_ptr<State> state_;
};

}  // namespace stoker
