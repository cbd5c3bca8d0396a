#include <utility>

#include "backend/cuda/architectures.h"
#include "backend/cuda/contests.h"
#include "backend/cuda/convolutions.h"
#include "backend/cuda/graph.h"
#include "backend/cuda/inference_operations.h"
#include "backend/cuda/nvml.h"
#include "backend/cuda/painter.h"
#include "backend/cuda/status.h"
#include "backend/cuda/training_operations.h"
#include "stoker/backend/devices.h"
#include "stoker/base/console.h"
#include "stoker/base/error.h"
#include "stoker/base/text.h"

namespace stoker {
namespace cuda {
namespace {

class CudaBackend final : public Backend {
public:
    explicit CudaBackend(const CudaOptions& options)
        : gpu_(usable_gpu(options.device)),
          use_graphs_(options.use_graphs),
          streams_(std::make_shared<Streams>(gpu_.index)),
          scratch_(streams_->allocate((kScratchFloats + 1) * sizeof(float))),
          lane_{streams_->use(Queue::compute), gpu_.multiprocessors, scratch_.data<float>(),
                scratch_.data<int32_t>() + kScratchFloats},
          convolutions_(gpu_, *streams_, lane_),
          training_(*streams_, lane_, convolutions_),
          inference_(
              *this, gpu_, convolutions_, [this] { return lane(); }, options.fast_paths) {
        if (options.fast_paths != FastPathUse::off)
            contests_.emplace(*streams_, lane(), convolutions_.cache(), options, STOKER_CUDA_BUILD);
        check(cudaMemsetAsync(lane().overflowed, 0, sizeof(int32_t), lane().stream), "starting");
    }

    ~CudaBackend() override {
        scratch_ = {};  // waits for the work that still uses the plans
        convolutions_.cache().save();
        drop_plans();
    }

    DeviceInfo info() const override {
        return {.name = fmt::format("GPU {}: {}, {}", gpu_.index, gpu_.name, format_bytes(gpu_.memory)),
                .is_host = false,
                .fastest_type = gpu_.has_tensor_cores() ? DataType::f16 : DataType::f32,
                .steps_ahead = 2,
                .evaluation_batch = 32,
                .fingerprint = fmt::format("{}, {}, cuDNN {}, build {}", gpu_.name, describe_driver(),
                                           cudnn_release(), STOKER_CUDA_BUILD)};
    }

    std::string why_not(DataType type) const override {
        if (type != DataType::bf16 || gpu_.capability >= 80) return "";
        return fmt::format("bf16 needs compute capability 8.0, and the {} has {}", gpu_.name,
                           capability_text(gpu_.capability));
    }

    size_t free_memory() const override {
        streams_->use(Queue::compute);
        size_t free = 0, total = 0;
        check(cudaMemGetInfo(&free, &total), "reporting its memory");
        // Kernels load on first use and graphs take memory too. Near the limit, Windows would move our
        // buffers to system memory without a word.
        const size_t headroom = (size_t{256} << 20) + total / 50;
        return free > headroom ? free - headroom : 0;
    }

    std::optional<float> utilisation() const override { return gpu_utilisation(gpu_.bus_id); }
    NativeQueue native_queue() const override { return {gpu_.index, streams_->use(Queue::compute)}; }
    GpuTraining* gpu_training() override { return &training_; }
    GpuInference* gpu_inference() override { return contests_ ? &inference_ : nullptr; }
    std::unique_ptr<FusedConvolution> fuse(const ConvolutionShape& shape, Activation activation) override {
        return contests_ ? inference_.fuse(shape, activation) : nullptr;
    }
    FastPaths* fast_paths() override { return contests_ ? &*contests_ : nullptr; }
    DevicePainter* painter() override { return &painter_; }

    Buffer allocate(size_t bytes) override { return streams_->allocate(bytes); }
    Buffer allocate_pinned(size_t bytes) override { return streams_->allocate_pinned(bytes); }
    void upload(void* device, const void* host, size_t bytes, Queue queue) override {
        queue_copy(device, host, bytes, cudaMemcpyHostToDevice, queue);
    }
    void download(void* host, const void* device, size_t bytes) override {
        queue_copy(host, device, bytes, cudaMemcpyDeviceToHost, Queue::compute);
    }
    void copy(void* target, const void* source, size_t bytes) override {
        queue_copy(target, source, bytes, cudaMemcpyDeviceToDevice, Queue::compute);
    }
    std::unique_ptr<Event> create_event() override { return streams_->create_event(); }
    void finish() override { streams_->finish(); }

    std::function<void()> record(std::function<void()> work) override {
        return [this, recording = std::make_shared<Recording>(std::move(work))] { replay(*recording); };
    }

    void zero(const Tensor& y) override { cuda::zero(lane(), y); }
    void convert(const Tensor& x, const Tensor& y, float factor, const float* device_factor) override {
        cuda::convert(lane(), x, y, factor, device_factor);
    }
    void add(const Tensor& a, const Tensor& b, const Tensor& y) override { cuda::add(lane(), a, b, y); }
    void multiply(const Tensor& x, const Tensor& gate, const Tensor& y) override {
        cuda::multiply(lane(), x, gate, y);
    }
    void sum_pixels(const Tensor& a, const Tensor& b, float factor, const Tensor& y) override {
        cuda::sum_pixels(lane(), a, b, factor, y);
    }
    void sum_channels(const Tensor& a, const Tensor& b, const Tensor& y) override {
        cuda::sum_channels(lane(), a, b, y);
    }
    void batch_statistics(const Tensor& x, const BatchStatistics& statistics) override {
        cuda::batch_statistics(lane(), x, statistics);
    }
    void normalize(const Tensor& x, const Normalization& normalization, const Tensor& y) override {
        cuda::normalize(lane(), x, normalization, y);
    }
    void normalize_backward(const Tensor& x, const Normalization& normalization, const Tensor& dy,
                            const Tensor& dx, const NormalizationDeltas& deltas) override {
        cuda::normalize_backward(lane(), x, normalization, dy, dx, deltas);
    }
    void max_pool(const Tensor& x, const PoolWindow& window, const Tensor& y, uint8_t* winners) override {
        cuda::max_pool(lane(), x, window, y, winners);
    }
    void max_pool_backward(const Tensor& dy, const PoolWindow& window, const uint8_t* winners,
                           const Tensor& dx) override {
        cuda::max_pool_backward(lane(), dy, window, winners, dx);
    }
    void upsample(const Tensor& x, float factor, const Tensor& y) override {
        cuda::upsample(lane(), x, factor, y);
    }
    void sum_blocks(const Tensor& x, float factor, const Tensor& y) override {
        cuda::sum_blocks(lane(), x, factor, y);
    }
    void reorganize(const Tensor& x, ReorgOrder order, const Tensor& y) override {
        cuda::reorganize(lane(), x, order, y);
    }
    void dropout(const Tensor& x, const DropoutMask& mask, const Tensor& y) override {
        cuda::dropout(lane(), x, mask, y);
    }
    void average_pool(const Tensor& x, const PoolWindow& window, const Tensor& y) override {
        cuda::average_pool(lane(), x, window, y);
    }
    void average_pool_backward(const Tensor& dy, const PoolWindow& window, const Tensor& dx) override {
        cuda::average_pool_backward(lane(), dy, window, dx);
    }
    void attend(const Tensor& x, const Attention& attention, const Tensor& y) override {
        cuda::attend(lane(), x, attention, y);
    }
    void attend_backward(const Tensor& x, const Attention& attention, const Tensor& y, const Tensor& dy,
                         const Tensor& dx) override {
        cuda::attend_backward(lane(), x, attention, y, dy, dx);
    }
    void mix_weights(const WeightMix& mix, float* factors) override {
        cuda::mix_weights(lane(), mix, factors);
    }
    void mix_weights_backward(const WeightMix& mix, const float* factor_deltas, float* deltas) override {
        cuda::mix_weights_backward(lane(), mix, factor_deltas, deltas);
    }
    void slot_loss(const SlotRule& rule, const SlotOperands& operands, const Tensor& raw, const Tensor& delta,
                   HeadFigures* figures) override {
        cuda::slot_loss(lane(), rule, operands, raw, delta, figures);
    }
    void aligned_loss(const AlignedLoss& loss) override { cuda::aligned_loss(lane(), loss); }
    void update(const Update& update) override { cuda::update(lane(), update); }

private:
    std::unique_ptr<ConvolutionPlan> plan_convolution(const ConvolutionShape& shape,
                                                      ConvolutionPass pass) override {
        return convolutions_.plan(shape, pass);
    }

    const Lane& lane() const {
        streams_->use(Queue::compute);
        return lane_;
    }

    void queue_copy(void* target, const void* source, size_t bytes, cudaMemcpyKind kind, Queue queue) {
        if (bytes > 0) check(cudaMemcpyAsync(target, source, bytes, kind, streams_->use(queue)), "copying");
    }

    struct Recording {
        explicit Recording(std::function<void()> calls) : work(std::move(calls)) {}

        std::function<void()> work;
        Graph graph;
        bool was_refused = false;
    };

    /// The first time, the work runs as plain calls, and is captured while the device is busy with it.
    void replay(Recording& recording) {
        cudaStream_t stream = streams_->use(Queue::compute);
        if (recording.graph)
            return check(cudaGraphLaunch(recording.graph.get(), stream), "launching a graph");
        recording.work();
        convolutions_.cache().save();
        if (!use_graphs_ || recording.was_refused) return;
        try {
            recording.graph = capture(stream, recording.work);
        } catch (const Error& error) {
            finish();  // throws if the device itself has failed
            // The cause may be a fast path that is only being tried, so other work keeps its chance.
            recording.was_refused = true;
            if (!std::exchange(warned_of_graphs_, true))
                print_warning("some work runs without a CUDA graph, as {}", error.what());
        }
    }

    Gpu gpu_;
    bool use_graphs_, warned_of_graphs_ = false;
    std::shared_ptr<Streams> streams_;
    GpuPainter painter_{*streams_};
    Buffer scratch_;
    Lane lane_;
    Convolutions convolutions_;
    TrainingOperations training_;
    InferenceOperations inference_;
    std::optional<Contests> contests_;
};

}  // namespace
}  // namespace cuda

std::unique_ptr<Backend> make_cuda_backend(const CudaOptions& options) {
    return std::make_unique<cuda::CudaBackend>(options);
}

}  // namespace stoker
