#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "stoker/backend/convolution.h"
#include "stoker/backend/operands.h"
#include "stoker/base/buffer.h"

namespace stoker {

class ChainPlanner;
class DevicePainter;
class FastPaths;
class GpuInference;
class GpuTraining;
class IntegerOperations;

/// Work on one queue runs in order, possibly long after the call. Operations use the compute queue.
enum class Queue { compute, transfer };

/// A point in a queue's work. One that was never recorded has been reached.
class Event {
public:
    virtual ~Event() = default;
    virtual void record(Queue queue) = 0;
    /// Later work on `queue` waits for the point; the host does not.
    virtual void hold_back(Queue queue) = 0;
    /// The host waits for the point.
    virtual void wait() = 0;
};

struct DeviceInfo {
    std::string name;  ///< For the start-up summary.
    bool is_host = true;
    DataType fastest_type = DataType::f32;
    /// How many steps the host should queue beyond the one that it waits for.
    int steps_ahead = 0;
    /// Images for each forward pass in evaluation. A GPU takes fewer if its memory is short.
    int evaluation_batch = 1;
    /// Names the hardware and the code that runs on it. Empty if the device needs no check before first use.
    std::string fingerprint;
};

/// A device's compute queue, for the libraries that move data between devices.
struct NativeQueue {
    int device = -1;
    void* stream = nullptr;
};

/// One device. Only one thread at a time may use it.
class Backend {
public:
    virtual ~Backend() = default;

    virtual DeviceInfo info() const = 0;
    /// Why it cannot compute in `type`; empty if it can.
    virtual std::string why_not(DataType type) const = 0;
    /// What allocate() can still hand out.
    virtual size_t free_memory() const = 0;
    /// The share of recent time in which the device was computing, where it can tell.
    virtual std::optional<float> utilisation() const { return std::nullopt; }
    virtual NativeQueue native_queue() const { return {}; }
    /// Null if it has none, or the user has turned them off.
    virtual FastPaths* fast_paths() { return nullptr; }
    /// What the fast paths of training need. Null on a CPU.
    virtual GpuTraining* gpu_training() { return nullptr; }
    /// The same for inference. Null also without fast_paths().
    virtual GpuInference* gpu_inference() { return nullptr; }
    /// What INT8 inference needs. Null on a GPU.
    virtual IntegerOperations* integers() { return nullptr; }
    /// Paints training samples. Null on a CPU, where the loader does.
    virtual DevicePainter* painter() { return nullptr; }

    /// Null unless it can run a list of layers for inference as one step.
    virtual ChainPlanner* chain_planner() { return nullptr; }

    /// The threads that it computes with on the host, which are free between its operations.
    virtual int host_threads() const { return 1; }
    /// Calls work(i) on those threads for each i below `count`, and returns when all have.
    virtual void run_on_host(size_t count, const std::function<void(size_t)>& work) {
        for (size_t i = 0; i < count; ++i) work(i);
    }
    /// Calls `body`, and keeps those threads ready between the operations in it.
    virtual void keep_threads_awake(const std::function<void()>& body) { body(); }

    // Memory and ordering. Freeing a buffer waits for the work that was queued before.

    /// Device memory with undefined content.
    virtual Buffer allocate(size_t bytes) = 0;
    /// Host memory that copies can use without blocking.
    virtual Buffer allocate_pinned(size_t bytes) = 0;
    /// The host side of these two must stay untouched until the queue has passed the copy.
    virtual void upload(void* device, const void* host, size_t bytes, Queue queue) = 0;
    virtual void download(void* host, const void* device, size_t bytes) = 0;
    virtual void copy(void* target, const void* source, size_t bytes) = 0;
    virtual std::unique_ptr<Event> create_event() = 0;
    /// Waits for both queues.
    virtual void finish() = 0;
    /// Returns a function that queues the same operations as `work`, with less effort. `work` must make
    /// the same calls with the same arguments each time, and only operations, copy() and plan runs.
    virtual std::function<void()> record(std::function<void()> work) = 0;

    // Operations. All take slices; tensors of one call have the same type unless stated.

    virtual void zero(const Tensor& y) = 0;
    /// y = x * factor, and times *device_factor if that is given. One of the types may differ from the
    /// other if it is FP32, or x is 8-bit.
    virtual void convert(const Tensor& x, const Tensor& y, float factor, const float* device_factor) = 0;
    /// y may be a.
    virtual void add(const Tensor& a, const Tensor& b, const Tensor& y) = 0;
    /// y = x * gate. The gate has x's shape, or one pixel for each image, or one channel.
    virtual void multiply(const Tensor& x, const Tensor& gate, const Tensor& y) = 0;
    /// y has one pixel for each image: factor times the sum of a * b over that image, or of a if b has no
    /// data.
    virtual void sum_pixels(const Tensor& a, const Tensor& b, float factor, const Tensor& y) = 0;
    /// y has one channel: the sum of a * b over the channels.
    virtual void sum_channels(const Tensor& a, const Tensor& b, const Tensor& y) = 0;

    virtual void batch_statistics(const Tensor& x, const BatchStatistics& statistics) = 0;
    virtual void normalize(const Tensor& x, const Normalization& normalization, const Tensor& y) = 0;
    /// Takes mean and variance as x's own statistics. dx may be x.
    virtual void normalize_backward(const Tensor& x, const Normalization& normalization, const Tensor& dy,
                                    const Tensor& dx, const NormalizationDeltas& deltas) = 0;

    /// `winners` (dense, in y's shape, or null) gets row * size + column of each window's first maximum.
    virtual void max_pool(const Tensor& x, const PoolWindow& window, const Tensor& y, uint8_t* winners) = 0;
    virtual void max_pool_backward(const Tensor& dy, const PoolWindow& window, const uint8_t* winners,
                                   const Tensor& dx) = 0;
    virtual void average_pool(const Tensor& x, const PoolWindow& window, const Tensor& y) = 0;
    virtual void average_pool_backward(const Tensor& dy, const PoolWindow& window, const Tensor& dx) = 0;
    /// Repeats pixels, and sums blocks: each is the other's backward pass. The shapes give the stride, which
    /// for upsample() may differ between the axes.
    virtual void upsample(const Tensor& x, float factor, const Tensor& y) = 0;
    virtual void sum_blocks(const Tensor& x, float factor, const Tensor& y) = 0;
    /// Turns blocks of pixels into channels if y has fewer pixels than x, and else undoes that.
    virtual void reorganize(const Tensor& x, ReorgOrder order, const Tensor& y) = 0;
    /// Its own backward pass. An element's index is pixel * channels + channel.
    virtual void dropout(const Tensor& x, const DropoutMask& mask, const Tensor& y) = 0;

    /// y = softmax(queries * keys / sqrt(key_dim)) * values.
    virtual void attend(const Tensor& x, const Attention& attention, const Tensor& y) = 0;
    /// x, y and the log sums are those of the forward pass.
    virtual void attend_backward(const Tensor& x, const Attention& attention, const Tensor& y,
                                 const Tensor& dy, const Tensor& dx) = 0;

    /// The factors of a weighted sum, and the way back, which adds to the weights' deltas.
    virtual void mix_weights(const WeightMix& mix, float* factors) = 0;
    virtual void mix_weights_backward(const WeightMix& mix, const float* factor_deltas, float* deltas) = 0;

    /// Writes `delta` and `figures`. Both tensors are dense FP32.
    virtual void slot_loss(const SlotRule& rule, const SlotOperands& operands, const Tensor& raw,
                           const Tensor& delta, HeadFigures* figures) = 0;
    /// Assigns the objects to cells of all scales, and writes each scale's delta and figures.
    virtual void aligned_loss(const AlignedLoss& loss) = 0;

    /// Divides the deltas by the loss scale and applies them, unless one is not finite: then weights and
    /// moments stay. Either way it acts on the average, refreshes the working weights, zeroes the deltas
    /// and tells the loss scale.
    virtual void update(const Update& update) = 0;

    /// Plans each shape once. The plan lives as long as the back end.
    ConvolutionPlan& convolution(const ConvolutionShape& shape, ConvolutionPass pass) {
        auto& plan = plans_[{shape, pass}];
        if (!plan) plan = plan_convolution(shape, pass);
        return *plan;
    }

    /// Null if the back end has nothing better than normalize_backward() and two runs of convolution(). It
    /// lives as long as the back end.
    virtual FusedBackward* fuse_backward(const ConvolutionShape& /*shape*/) { return nullptr; }

    /// Null if the back end has nothing better for inference than convolution() and normalize().
    virtual std::unique_ptr<FusedConvolution> fuse(const ConvolutionShape& /*shape*/,
                                                   Activation /*activation*/) {
        return nullptr;
    }

    /// Blocking copies, for set-up and tests.
    void upload_now(void* device, const void* host, size_t bytes) {
        upload(device, host, bytes, Queue::compute);
        finish();
    }
    void download_now(void* host, const void* device, size_t bytes) {
        download(host, device, bytes);
        finish();
    }

protected:
    virtual std::unique_ptr<ConvolutionPlan> plan_convolution(const ConvolutionShape& shape,
                                                              ConvolutionPass pass) = 0;
    /// For a destructor whose plans must go before its other members.
    void drop_plans() { plans_.clear(); }

private:
    std::map<std::pair<ConvolutionShape, ConvolutionPass>, std::unique_ptr<ConvolutionPlan>> plans_;
};

}  // namespace stoker
