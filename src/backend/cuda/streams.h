#pragma once

#include <cuda_runtime_api.h>

#include <atomic>
#include <functional>
#include <memory>

#include "stoker/backend/backend.h"

namespace stoker::cuda {

template <auto destroy>
struct Destroyer {
    template <typename Handle>
    void operator()(Handle handle) const {
        destroy(handle);  // it can only fail after a fault that has been reported
    }
};

/// Owns a handle of the CUDA runtime.
template <typename Handle, auto destroy>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Destroyer<destroy>>;

using OwnedEvent = Owned<cudaEvent_t, cudaEventDestroy>;
OwnedEvent create_event(unsigned flags);
/// Does not wait. The event's device must be current.
bool has_passed(cudaEvent_t event);

/// Asks again and again, at first quickly and then once a millisecond.
void poll_until(const std::function<bool()>& done);

/// The queues of one device. Buffers and events share them, and so may outlive the back end.
class Streams : public std::enable_shared_from_this<Streams> {
public:
    explicit Streams(int device);
    ~Streams();

    static std::shared_ptr<Streams> of(const NativeQueue& queue);
    int device() const { return device_; }

    /// Also makes the device current: that is a setting of the thread, and any thread may call.
    cudaStream_t use(Queue queue) const;
    /// For work beside the compute queue, which must wait for it again. It gets what that queue leaves idle.
    cudaStream_t second_stream() const { return streams_[2].get(); }
    void finish() const;
    void wait(cudaEvent_t event) const;

    /// Says that the queues may wait for other devices, and so for ever. Nothing can wake a thread that
    /// sleeps in the driver, so from now on waits poll.
    void depend_on_others() { dependent_ = true; }
    /// Makes every wait throw, in any thread, even for work that then ends: its result is in doubt. Memory
    /// is no longer freed, since that waits for the device, and perhaps for its peers.
    void abandon() { abandoned_ = true; }
    bool is_abandoned() const { return abandoned_; }

    Buffer allocate(size_t bytes);
    Buffer allocate_pinned(size_t bytes);
    std::unique_ptr<Event> create_event();

private:
    void poll(const std::function<bool()>& done) const;
    Buffer own(void* data, size_t bytes, decltype(&cudaFree) release);

    int device_;
    Owned<cudaStream_t, cudaStreamDestroy> streams_[3];
    std::atomic<bool> dependent_ = false, abandoned_ = false;
};

}  // namespace stoker::cuda
