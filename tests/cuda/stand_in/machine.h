#pragma once

#include <array>
#include <functional>
#include <memory>
#include <mutex>
#include <set>
#include <utility>

#include "cuda/stand_in/stand_in.h"

// What the parts of the stand-in share. One lock guards all of it.

namespace stoker::stand_in {

struct Device {
    cudaError_t fault = cudaSuccess;
    std::string fault_text;
    bool hangs = false;
    bool lost_network = false;
    /// Its group of NCCL calls is not yet in all the queues.
    bool launching = false;
    std::set<int> open_peers;

    bool has_stopped() const { return hangs || fault != cudaSuccess; }
};

struct Machine {
    Settings settings;
    Counts counts;
    std::array<Device, 8> devices;
    int running_device = -1;  ///< While queued work runs.
    int live_handles = 0;
    bool may_leak = false;
    double clock = 0;  ///< In milliseconds.
    uint64_t operations_run = 0;
    std::vector<int64_t> engines_run;
    int replays = 0;
    bool overflowing = false;
};

Machine& machine();
std::recursive_mutex& machine_lock();
int current_device();

/// Fails a device for good, unless it has failed already. Returns the lasting error.
cudaError_t fault(int device, cudaError_t error, const std::string& text);
/// The same for the device whose work is running, or else the current one.
cudaError_t fault(cudaError_t error, const std::string& text);
/// Lets other threads at the machine between tries. Fails the device where a real one would never return.
void block_until(const std::function<bool()>& done);

/// Runs the body of a function of the runtime, unless the device has failed.
cudaError_t api_call(const std::function<cudaError_t()>& body);
/// The same for a call that this thread may not make while it is capturing.
cudaError_t uncapturable_call(const std::function<cudaError_t()>& body);
/// A call that cuDNN makes. It has a runtime of its own, so our cudaGetLastError() never sees the error.
cudaError_t library_call(const std::function<cudaError_t()>& call);

enum class Memory { pageable, pinned, device, foreign_device, out_of_bounds };
Memory classify(const void* data, size_t bytes, int device = current_device());
/// Runs device work, and then closes what it has opened. An access that the hardware refuses becomes a fault.
void run_device_work(const std::function<void()>& work);
/// Only within that.
void open_memory(int device);

/// Queues a kernel or a convolution.
cudaError_t queue_launch(cudaStream_t stream, std::function<void()> work);

/// Work that runs when it has come to the front of all its streams.
struct Collective {
    /// By rank; null until that rank has queued it.
    std::vector<cudaStream_t> streams;
    std::function<void()> work;
    bool done = false;
};
/// The stream skips it once `aborted` is set.
void queue_collective(cudaStream_t stream, std::shared_ptr<Collective> collective,
                      std::shared_ptr<const bool> aborted);
int device_of(cudaStream_t stream);

/// These drop what an earlier machine has left.
void reset_queues();
void reset_memory();
/// Also waits for aborts that are still under way.
void reset_nccl();

void* nccl_symbol(const std::string& name);
void* nvjpeg_symbol(const std::string& name);
/// A function of cuDNN, or our wrapper around it.
void* cudnn_symbol(const std::string& name);

}  // namespace stoker::stand_in
