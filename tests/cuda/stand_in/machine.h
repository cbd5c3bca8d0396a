#pragma once

#include <functional>
#include <mutex>
#include <utility>

#include "cuda/stand_in/stand_in.h"

// What the parts of the stand-in share. One lock guards all of it.

namespace stoker::stand_in {

struct Machine {
    Settings settings;
    Counts counts;
    cudaError_t fault = cudaSuccess;
    std::string fault_text;
    int live_handles = 0;
    double clock = 0;  ///< In milliseconds.
    uint64_t operations_run = 0;
    std::vector<int64_t> engines_run;
    int replays = 0;
    bool overflowing = false;
};

Machine& machine();
std::recursive_mutex& machine_lock();
int current_device();

/// Fails the device for good, unless it has failed already. Returns the lasting error.
cudaError_t fault(cudaError_t error, const std::string& text);

/// Runs the body of a function of the runtime, unless the device has failed.
cudaError_t api_call(const std::function<cudaError_t()>& body);
/// The same for a call that this thread may not make while it is capturing.
cudaError_t uncapturable_call(const std::function<cudaError_t()>& body);
/// A call that cuDNN makes. It has a runtime of its own, so our cudaGetLastError() never sees the error.
cudaError_t library_call(const std::function<cudaError_t()>& call);

enum class Memory { pageable, pinned, device, foreign_device, out_of_bounds };
Memory classify(const void* data, size_t bytes);
/// Runs device work with the device's memory open. An access that the hardware refuses becomes a fault.
void run_with_open_memory(const std::function<void()>& work);

/// Queues a kernel or a convolution.
cudaError_t queue_launch(cudaStream_t stream, std::function<void()> work);

/// A function of cuDNN, or our wrapper around it.
void* cudnn_symbol(const std::string& name);

}  // namespace stoker::stand_in
