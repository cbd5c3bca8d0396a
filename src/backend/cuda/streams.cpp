#include "backend/cuda/streams.h"

#include "backend/cuda/status.h"
#include "stoker/base/error.h"
#include "stoker/base/text.h"

namespace stoker::cuda {
namespace {

class StreamEvent final : public Event {
public:
    // A thread that waits sleeps, which leaves its core to the loader.
    explicit StreamEvent(std::shared_ptr<Streams> streams)
        : streams_(std::move(streams)),
          event_(create_event(cudaEventBlockingSync | cudaEventDisableTiming)) {}

    void record(Queue queue) override {
        check(cudaEventRecord(event_.get(), streams_->use(queue)), "recording an event");
    }
    void hold_back(Queue queue) override {
        check(cudaStreamWaitEvent(streams_->use(queue), event_.get(), cudaEventWaitDefault),
              "ordering its work");
    }
    void wait() override {
        streams_->use(Queue::compute);  // or a new thread would open a context on device 0
        check(cudaEventSynchronize(event_.get()), "computing");
    }

private:
    std::shared_ptr<Streams> streams_;
    OwnedEvent event_;
};

}  // namespace

OwnedEvent create_event(unsigned flags) {
    cudaEvent_t event = nullptr;
    check(cudaEventCreateWithFlags(&event, flags), "creating an event");
    return OwnedEvent(event);
}

Streams::Streams(int device) : device_(device) {
    make_current();
    for (auto& owned : streams_) {
        cudaStream_t stream = nullptr;
        check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "starting");
        owned.reset(stream);
    }
}

void Streams::make_current() const {
    check(cudaSetDevice(device_), "being selected");
}

cudaStream_t Streams::use(Queue queue) const {
    make_current();
    return streams_[static_cast<int>(queue)].get();
}

void Streams::finish() const {
    make_current();
    for (const auto& stream : streams_) check(cudaStreamSynchronize(stream.get()), "computing");
}

Buffer Streams::own(void* data, size_t bytes, decltype(&cudaFree) release) {
    // This runs in destructors. A fault of the device stays, so the next checked call reports it.
    return {data, bytes, [self = shared_from_this(), release](void* block) {
                cudaSetDevice(self->device_);
                for (const auto& stream : self->streams_) cudaStreamSynchronize(stream.get());
                release(block);
            }};
}

Buffer Streams::allocate(size_t bytes) {
    if (bytes == 0) return {};
    make_current();
    void* data = nullptr;
    check(cudaMalloc(&data, bytes), fmt::format("allocating {}", format_bytes(bytes)).c_str());
    return own(data, bytes, cudaFree);
}

Buffer Streams::allocate_pinned(size_t bytes) {
    if (bytes == 0) return {};
    make_current();
    void* data = nullptr;
    const cudaError_t status = cudaHostAlloc(&data, bytes, cudaHostAllocPortable);
    if (status == cudaErrorMemoryAllocation) {
        cudaGetLastError();
        fail("out of memory: the system refused to pin {} for transfers to the GPU", format_bytes(bytes));
    }
    check(status, "pinning host memory");
    return own(data, bytes, cudaFreeHost);
}

std::unique_ptr<Event> Streams::create_event() {
    make_current();
    return std::make_unique<StreamEvent>(shared_from_this());
}

}  // namespace stoker::cuda
