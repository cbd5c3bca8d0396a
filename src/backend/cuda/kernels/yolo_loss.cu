#include "backend/cuda/kernels/tiling.cuh"

namespace stoker::cuda {
namespace {

constexpr int kSlotThreads = 64;
/// Slots up to the larger size, which 80 classes are within, are computed in shared memory and then written
/// out together. A thread that writes its own slot to global memory touches a sector for each value. The
/// smaller size leaves room for more blocks at a time.
constexpr int kSmallStage = 25, kLargeStage = 85;

/// Every thread of the block calls it; the first gets the sum.
template <int threads>
__device__ __forceinline__ HeadFigures block_total(const HeadFigures& own) {
    __shared__ float4 staged[threads];
    staged[threadIdx.x] = {own.box_squares, own.score_squares, own.iou_sum, own.assignments};
    __syncthreads();
    HeadFigures total;
    if (threadIdx.x != 0) return total;
    for (const float4& part : staged) total.add({part.x, part.y, part.z, part.w});
    return total;
}

/// A thread takes one slot at a time; blockIdx.y is the image.
template <int stage_size>
__global__ void __launch_bounds__(kSlotThreads)
    slot_loss_kernel(const float* raw, YoloLoss loss, float* delta, HeadFigures* partial) {
    __shared__ float staged[kSlotThreads * stage_size];
    const int thread = static_cast<int>(threadIdx.x), image = static_cast<int>(blockIdx.y);
    const int slots = loss.grid.rows * loss.grid.columns * loss.head.mask_count;
    const int size = loss.head.slot_size();
    const bool stage = size <= stage_size;
    const Truth* truths = loss.truths + static_cast<size_t>(image) * loss.max_truths;
    const int truth_count = loss.truth_counts[image];

    HeadFigures figures;
    for (int first = blockIdx.x * kSlotThreads; first < slots; first += gridDim.x * kSlotThreads) {
        const size_t start = (static_cast<size_t>(image) * slots + first) * size;
        const int count = smaller(slots - first, int{kSlotThreads});
        if (thread < count) {
            const int own = thread * size;
            SlotLoss slot(loss.head, loss.grid, loss.class_weights,
                          slot_at(loss.head, loss.grid, first + thread), raw + start + own,
                          (stage ? staged : delta + start) + own);
            figures.add(slot.compute(truths, truth_count));
        }
        if (!stage) continue;
        __syncthreads();
        for (int i = thread; i < count * size; i += kSlotThreads) delta[start + i] = staged[i];
        __syncthreads();
    }
    const HeadFigures total = block_total<kSlotThreads>(figures);
    if (thread == 0) partial[blockIdx.y * gridDim.x + blockIdx.x] = total;
}

__global__ void figures_kernel(const HeadFigures* partial, int count, HeadFigures* figures) {
    HeadFigures own;
    for (int i = static_cast<int>(threadIdx.x); i < count; i += kBlockThreads) own.add(partial[i]);
    const HeadFigures total = block_total<kBlockThreads>(own);
    if (threadIdx.x == 0) *figures = total;
}

}  // namespace

void yolo_loss(const Lane& lane, const Tensor& raw, const YoloLoss& loss, const Tensor& delta) {
    require(raw.images <= 32768, "at most 32768 images in a mini-batch: raise subdivisions");
    const int slots = loss.grid.rows * loss.grid.columns * loss.head.mask_count;
    const int size = loss.head.slot_size();
    auto* kernel = size > kSmallStage && size <= kLargeStage ? &slot_loss_kernel<kLargeStage>
                                                             : &slot_loss_kernel<kSmallStage>;
    // Slots with truths take far longer than the rest, so a few waves balance better than one.
    const int wanted = std::min(4 * resident_blocks(lane, kernel, kSlotThreads), 32768);
    const int blocks = std::min(divide_up(slots, kSlotThreads), divide_up(wanted, raw.images));
    static_assert(size_t{2} * 32768 * sizeof(HeadFigures) <= kScratchFloats * sizeof(float));
    auto* partial = reinterpret_cast<HeadFigures*>(lane.scratch);
    launch(kernel, dim3(blocks, raw.images), dim3(kSlotThreads), lane.stream, raw.pixel<const float>(0), loss,
           delta.pixel<float>(0), partial);
    launch(figures_kernel, dim3(1), dim3(kBlockThreads), lane.stream, partial, blocks * raw.images,
           loss.figures);
}

}  // namespace stoker::cuda
