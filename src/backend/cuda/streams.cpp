#include "backend/cuda/streams.h"

#include <algorithm>
#include <map>
#include <mutex>

#include "backend/cuda/status.h"
#include "stoker/base/error.h"
#include "stoker/base/system.h"
#include "stoker/base/text.h"

namespace stoker::cuda {
namespace {

std::mutex owners_mutex;
/// By their compute stream.
std::map<void*, Streams*> owners;

bool is_ready(cudaError_t answer) {
    if (answer == cudaErrorNotReady) {
        cudaGetLastError();  // or the next launch could be blamed for it
        return false;
    }
    check(answer, "computing");
    return true;
}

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
    void wait() override { streams_->wait(event_.get()); }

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

bool has_passed(cudaEvent_t event) {
    return is_ready(cudaEventQuery(event));
}

void poll_until(const std::function<bool()>& done) {
    using std::chrono::microseconds;
    for (microseconds pause(20); !done(); pause = std::min(2 * pause, microseconds(1000)))
        sleep_briefly(pause);
}

Streams::Streams(int device) : device_(device) {
    select_gpu(device_);
    for (auto& owned : streams_) {
        cudaStream_t stream = nullptr;
        const int priority = &owned == &streams_[2] ? 0 : -1;  // the lower number comes first
        check(cudaStreamCreateWithPriority(&stream, cudaStreamNonBlocking, priority), "starting");
        owned.reset(stream);
    }
    const std::lock_guard lock(owners_mutex);
    owners[streams_[static_cast<int>(Queue::compute)].get()] = this;
}

Streams::~Streams() {
    const std::lock_guard lock(owners_mutex);
    owners.erase(streams_[static_cast<int>(Queue::compute)].get());
}

std::shared_ptr<Streams> Streams::of(const NativeQueue& queue) {
    const std::lock_guard lock(owners_mutex);
    return owners.at(queue.stream)->shared_from_this();
}

cudaStream_t Streams::use(Queue queue) const {
    select_gpu(device_);
    return streams_[static_cast<int>(queue)].get();
}

void Streams::poll(const std::function<bool()>& done) const {
    poll_until([&] { return abandoned_ || done(); });
    if (abandoned_) fail("the work on GPU {} was given up", device_);
}

void Streams::finish() const {
    select_gpu(device_);
    for (const auto& stream : streams_) {
        if (dependent_) {
            poll([&] { return is_ready(cudaStreamQuery(stream.get())); });
        } else {
            check(cudaStreamSynchronize(stream.get()), "computing");
        }
    }
}

void Streams::wait(cudaEvent_t event) const {
    select_gpu(device_);  // or a new thread would open a context on device 0
    if (dependent_) return poll([&] { return has_passed(event); });
    check(cudaEventSynchronize(event), "computing");
}

Buffer Streams::own(void* data, size_t bytes, decltype(&cudaFree) release) {
    return {data, bytes, [self = shared_from_this(), release](void* block) {
                try {
                    self->finish();
                } catch (const Error&) {
                    // This runs in destructors. A fault stays, so the next checked call reports it.
                    if (self->abandoned_) return;
                }
                release(block);
            }};
}

Buffer Streams::allocate(size_t bytes) {
    if (bytes == 0) return {};
    select_gpu(device_);
    void* data = nullptr;
    check(cudaMalloc(&data, bytes), fmt::format("allocating {}", format_bytes(bytes)).c_str());
    return own(data, bytes, cudaFree);
}

Buffer Streams::allocate_pinned(size_t bytes) {
    if (bytes == 0) return {};
    select_gpu(device_);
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
    select_gpu(device_);
    return std::make_unique<StreamEvent>(shared_from_this());
}

}  // namespace stoker::cuda
