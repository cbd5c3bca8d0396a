#pragma once

#include <array>
#include <mutex>

#include "backend/cuda/averaging/transports.h"
#include "backend/cuda/streams.h"

namespace stoker::cuda {

/// What the transports share: the timing of averages, the watch on the devices, and giving up.
/// It looks only at events of its own. A question to a stream would spoil another thread's graph capture.
class GpuAverager : public Averager {
public:
    void arrive(int replica) final;
    void average(std::span<float* const> buffers) final;
    std::vector<double> queue_seconds() final;
    std::vector<int> late_replicas() final;
    void check() override;
    void abort() override;

protected:
    explicit GpuAverager(const AveragerSetup& setup);

    /// When this returns, all of the average must be in the compute queues.
    virtual void queue_average(std::span<float* const> buffers) = 0;

    size_t devices() const { return members_.size(); }
    size_t count() const { return count_; }
    int gpu(size_t index) const { return members_[index].streams->device(); }
    /// Also makes that device current.
    cudaStream_t use(size_t index) const { return members_[index].streams->use(Queue::compute); }

    /// Throws if a device fails or the time runs out first. `awaited` follows "waiting for".
    void await(const std::string& awaited, const std::function<bool()>& done);
    /// For destructors: waits for the averages in flight, or else aborts them and returns false.
    bool settle() noexcept;

private:
    /// The trainer is a few steps ahead of the devices, so it never comes near this.
    static constexpr size_t kMostInFlight = 32;

    struct Span {
        OwnedEvent start, end;
    };
    struct Member {
        std::shared_ptr<Streams> streams;
        std::array<Span, kMostInFlight> spans;
        size_t arrived = 0, finished = 0;  ///< Averages so far.
        double seconds = 0;
    };

    /// Adds up the averages that have finished, and returns how many have not. The caller has the lock.
    size_t collect();
    size_t in_flight();

    size_t count_;
    double timeout_seconds_;
    std::atomic<bool> aborted_ = false;
    /// Guards the counts. It is never held while work is queued, which can block.
    std::mutex mutex_;
    std::vector<Member> members_;
    size_t queued_ = 0;
};

}  // namespace stoker::cuda
