#pragma once

#include <cuda_runtime_api.h>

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

/// The two queues of one device. Buffers and events share them, and so may outlive the back end.
class Streams : public std::enable_shared_from_this<Streams> {
public:
    explicit Streams(int device);

    /// Also makes the device current: that is a setting of the thread, and any thread may call.
    cudaStream_t use(Queue queue) const;
    void finish() const;

    Buffer allocate(size_t bytes);
    Buffer allocate_pinned(size_t bytes);
    std::unique_ptr<Event> create_event();

private:
    void make_current() const;
    Buffer own(void* data, size_t bytes, decltype(&cudaFree) release);

    int device_;
    Owned<cudaStream_t, cudaStreamDestroy> streams_[2];
};

}  // namespace stoker::cuda
