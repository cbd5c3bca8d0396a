#pragma once

#include <cuda_runtime_api.h>

#include "stoker/backend/operands.h"

// Our own kernels. Each function only queues work; backend.h says what it computes.

namespace stoker {
struct Accumulation;
}

namespace stoker::cuda {

constexpr size_t kScratchFloats = size_t{1} << 20;

/// Where kernels run.
struct Lane {
    cudaStream_t stream = nullptr;
    int multiprocessors = 1;
    /// kScratchFloats of device memory, which carry partial sums between the kernels of one operation.
    float* scratch = nullptr;
    /// On the device; zero between updates.
    int32_t* overflowed = nullptr;
    bool launches_early = false;  ///< As GpuTraining::launch_early() says.
};

/// Keeps the stream busy for a millisecond or two.
void stall(const Lane& lane);

void zero(const Lane& lane, const Tensor& y);
void convert(const Lane& lane, const Tensor& x, const Tensor& y, float factor, const float* device_factor);
void add(const Lane& lane, const Tensor& a, const Tensor& b, const Tensor& y);
/// sums += x, for a dense x of any floating type.
void accumulate(const Lane& lane, const Tensor& x, float* sums);
void accumulate_all(const Lane& lane, const Accumulation* all, size_t count);
void pad(const Lane& lane, const Tensor& x, const Tensor& y, float factor);
void dropout(const Lane& lane, const Tensor& x, const DropoutMask& mask, const Tensor& y);

void multiply(const Lane& lane, const Tensor& x, const Tensor& gate, const Tensor& y);
void sum_pixels(const Lane& lane, const Tensor& a, const Tensor& b, float factor, const Tensor& y);
void sum_channels(const Lane& lane, const Tensor& a, const Tensor& b, const Tensor& y);
void mix_weights(const Lane& lane, const WeightMix& mix, float* factors);
void mix_weights_backward(const Lane& lane, const WeightMix& mix, const float* factor_deltas, float* deltas);

void batch_statistics(const Lane& lane, const Tensor& x, const BatchStatistics& statistics);
void normalize(const Lane& lane, const Tensor& x, const Normalization& normalization, const Tensor& y);
void normalize_and_add(const Lane& lane, const Tensor& x, const Normalization& normalization,
                       const Tensor& addend, const Tensor& y);
void normalize_backward(const Lane& lane, const Tensor& x, const Normalization& normalization,
                        const Tensor& dy, const Tensor& dx, const NormalizationDeltas& deltas);

void max_pool(const Lane& lane, const Tensor& x, const PoolWindow& window, const Tensor& y, uint8_t* winners);
void max_pool_backward(const Lane& lane, const Tensor& dy, const PoolWindow& window, const uint8_t* winners,
                       const Tensor& dx);
void average_pool(const Lane& lane, const Tensor& x, const PoolWindow& window, const Tensor& y);
void average_pool_backward(const Lane& lane, const Tensor& dy, const PoolWindow& window, const Tensor& dx);
void upsample(const Lane& lane, const Tensor& x, float factor, const Tensor& y);
void sum_blocks(const Lane& lane, const Tensor& x, float factor, const Tensor& y);
void reorganize(const Lane& lane, const Tensor& x, ReorgOrder order, const Tensor& y);

void attend(const Lane& lane, const Tensor& x, const Attention& attention, const Tensor& y);
void attend_backward(const Lane& lane, const Tensor& x, const Attention& attention, const Tensor& y,
                     const Tensor& dy, const Tensor& dx);

void slot_loss(const Lane& lane, const SlotRule& rule, const SlotOperands& operands, const Tensor& raw,
               const Tensor& delta, HeadFigures* figures);
void aligned_loss(const Lane& lane, const AlignedLoss& loss);
void update(const Lane& lane, const Update& update);

}  // namespace stoker::cuda
