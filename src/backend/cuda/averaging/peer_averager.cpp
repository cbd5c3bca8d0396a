#include <algorithm>

#include "backend/cuda/averaging/gpu_averager.h"
#include "backend/cuda/status.h"
#include "stoker/base/error.h"
#include "stoker/base/process.h"

// Each device sums one slice of all the buffers, and then fetches the others' means. So however many there
// are, each sends and receives less than twice the buffer, and every value is computed in one place only.

namespace stoker::cuda {
namespace {

constexpr int kRow = 64;

Tensor tensor_of(float* data, size_t count) {
    return dense_tensor(data, DataType::f32, 1, 1, static_cast<int>(count / kRow), kRow);
}

/// NCCL's switch serves here too, so one setting gets round a broken bus by either transport.
bool peer_access_is_forbidden() {
    return environment_variable("NCCL_P2P_DISABLE") == "1";
}

/// Lets the current device reach another. Without that, the driver takes copies through host memory.
bool open_peer(int gpu, int peer) {
    int possible = 0;
    check(cudaDeviceCanAccessPeer(&possible, gpu, peer), "looking for its peers");
    if (possible == 0 || peer_access_is_forbidden()) return false;
    const cudaError_t status = cudaDeviceEnablePeerAccess(peer, 0);
    cudaGetLastError();
    return status == cudaSuccess || status == cudaErrorPeerAccessAlreadyEnabled;
}

class PeerAverager final : public GpuAverager {
public:
    explicit PeerAverager(const AveragerSetup& setup) : GpuAverager(setup), cluster_(setup.cluster) {
        const size_t rows = count() / kRow;
        for (size_t i = 0; i < devices(); ++i) {
            Backend& backend = *setup.backends[i];
            const size_t first = rows * i / devices() * kRow;
            const size_t size = rows * (i + 1) / devices() * kRow - first;
            Buffer scratch = backend.allocate(size * sizeof(float));
            use(i);
            slices_.push_back({&backend, first, size, std::move(scratch),
                               create_event(cudaEventDisableTiming), create_event(cudaEventDisableTiming)});
            for (const size_t other : others(i)) direct_ &= open_peer(gpu(i), gpu(other));
        }
        if (cluster_.size() > 1) relay_ = setup.backends[0]->allocate_pinned(count() * sizeof(float));
    }

    ~PeerAverager() override { settle(); }

    std::string name() const override {
        return fmt::format("peer copies{}{}", direct_ ? "" : " through host memory",
                           cluster_.size() > 1 ? ", and MPI between processes" : "");
    }

private:
    struct Slice {
        Backend* backend;
        size_t first, size;
        /// Takes in the others' values in turn, and then holds the mean for them. They have all fetched it
        /// before they are `ready` for the next average, so the device need not wait for that now.
        Buffer scratch;
        OwnedEvent ready, done;

        size_t bytes() const { return size * sizeof(float); }
    };

    /// Each device starts at its neighbour, so that no two read from the same one at a time.
    std::vector<size_t> others(size_t index) const {
        std::vector<size_t> order;
        for (size_t step = 1; step < devices(); ++step) order.push_back((index + step) % devices());
        return order;
    }

    void record(size_t index, const OwnedEvent& event) const {
        cuda::check(cudaEventRecord(event.get(), use(index)), "averaging");
    }

    void hold_back(size_t index, const OwnedEvent& event) const {
        cuda::check(cudaStreamWaitEvent(use(index), event.get(), cudaEventWaitDefault), "averaging");
    }

    void fetch(size_t index, void* target, size_t other, const void* source, size_t bytes) const {
        if (bytes == 0) return;
        cuda::check(cudaMemcpyPeerAsync(target, gpu(index), source, gpu(other), bytes, use(index)),
                    fmt::format("copying from GPU {}", gpu(other)).c_str());
    }

    void queue_average(std::span<float* const> buffers) override {
        for (size_t i = 0; i < devices(); ++i) record(i, slices_[i].ready);
        for (size_t i = 0; i < devices(); ++i) sum_slice(i, buffers);
        if (cluster_.size() > 1) sum_over_processes(buffers);
        for (size_t i = 0; i < devices(); ++i) divide_slice(i, buffers[i]);
        for (size_t i = 0; i < devices(); ++i) gather(i, buffers[i]);
    }

    void sum_slice(size_t index, std::span<float* const> buffers) const {
        const Slice& slice = slices_[index];
        if (slice.size == 0) return;
        for (const size_t other : others(index)) hold_back(index, slices_[other].ready);
        const Tensor sum = tensor_of(buffers[index] + slice.first, slice.size);
        for (const size_t other : others(index)) {
            fetch(index, slice.scratch.data(), other, buffers[other] + slice.first, slice.bytes());
            slice.backend->add(sum, tensor_of(slice.scratch.data<float>(), slice.size), sum);
        }
    }

    /// The one case in which the host waits for the devices.
    void sum_over_processes(std::span<float* const> buffers) {
        auto* host = relay_.data<float>();
        for (size_t i = 0; i < devices(); ++i) {
            const Slice& slice = slices_[i];
            slice.backend->download(host + slice.first, buffers[i] + slice.first, slice.bytes());
            record(i, slice.done);
        }
        for (size_t i = 0; i < devices(); ++i) {
            await("the sums of this process", [&] {
                use(i);
                return has_passed(slices_[i].done.get());
            });
        }
        cluster_.sum({host, count()});
        for (size_t i = 0; i < devices(); ++i) {
            const Slice& slice = slices_[i];
            slice.backend->upload(buffers[i] + slice.first, host + slice.first, slice.bytes(),
                                  Queue::compute);
        }
    }

    void divide_slice(size_t index, float* buffer) const {
        const Slice& slice = slices_[index];
        if (slice.size > 0) {
            const float share = 1 / static_cast<float>(devices() * cluster_.size());
            slice.backend->convert(tensor_of(buffer + slice.first, slice.size),
                                   tensor_of(slice.scratch.data<float>(), slice.size), share, nullptr);
        }
        record(index, slice.done);
    }

    void gather(size_t index, float* buffer) const {
        const Slice& own = slices_[index];
        own.backend->copy(buffer + own.first, own.scratch.data(), own.bytes());
        for (const size_t other : others(index)) {
            const Slice& slice = slices_[other];
            hold_back(index, slice.done);
            fetch(index, buffer + slice.first, other, slice.scratch.data(), slice.bytes());
        }
    }

    Cluster& cluster_;
    std::vector<Slice> slices_;
    Buffer relay_;
    bool direct_ = true;
};

}  // namespace

std::unique_ptr<Averager> make_peer_averager(const AveragerSetup& setup) {
    return std::make_unique<PeerAverager>(setup);
}

}  // namespace stoker::cuda
