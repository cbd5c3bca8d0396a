#include "backend/cuda/kernels/tiling.cuh"

namespace stoker::cuda {
namespace {

constexpr int kSlotThreads = 64;
/// Leaves a thread 128 registers. Unasked, the compiler aims at more blocks and spills to get them.
constexpr int kSlotBlocks = 8;
/// Slots up to the larger size, which 80 classes are within, are computed in shared memory and then written
/// out together. A thread that writes its own slot to global memory touches a sector for each value. The
/// smaller size leaves room for more blocks at a time.
constexpr int kSmallStage = 25, kLargeStage = 89;

/// Every thread of the block calls it; the first gets the sum.
template <int threads>
__device__ __forceinline__ HeadFigures block_total(const HeadFigures& own) {
    __shared__ float staged[threads][5];
    float* row = staged[threadIdx.x];
    row[0] = own.box_squares;
    row[1] = own.score_squares;
    row[2] = own.iou_sum;
    row[3] = own.assignments;
    row[4] = own.class_squares;
    __syncthreads();
    HeadFigures total;
    if (threadIdx.x != 0) return total;
    for (const float* part : staged) total.add({part[0], part[1], part[2], part[3], part[4]});
    return total;
}

/// A thread takes one slot at a time; blockIdx.y is the image.
template <HeadKind kind, int stage_size>
__global__ void __launch_bounds__(kSlotThreads, kSlotBlocks)
    slot_loss_kernel(const float* raw, YoloLoss loss, float* delta, HeadFigures* partial) {
    __shared__ float staged[kSlotThreads * stage_size];
    const int thread = static_cast<int>(threadIdx.x), image = static_cast<int>(blockIdx.y);
    const int slots = loss.grid.rows * loss.grid.columns * loss.head.mask_count;
    const int size = loss.head.slot_size();
    const bool stage = size <= stage_size;

    HeadFigures figures;
    for (int first = blockIdx.x * kSlotThreads; first < slots; first += gridDim.x * kSlotThreads) {
        const size_t start = (static_cast<size_t>(image) * slots + first) * size;
        const int count = smaller(slots - first, int{kSlotThreads});
        if (thread < count) {
            const int own = thread * size;
            figures.add(compute_slot<kind>(loss, image, first + thread, raw + start + own,
                                           (stage ? staged : delta + start) + own));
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

/// Each kind of head has kernels of its own, so that none pays for the registers of another.
template <HeadKind kind>
auto* slot_kernel_for(int size) {
    return size > kSmallStage && size <= kLargeStage ? &slot_loss_kernel<kind, kLargeStage>
                                                     : &slot_loss_kernel<kind, kSmallStage>;
}

}  // namespace

void yolo_loss(const Lane& lane, const Tensor& raw, const YoloLoss& loss, const Tensor& delta) {
    require(raw.images <= 32768, "at most 32768 images in a mini-batch: raise subdivisions");
    const int slots = loss.grid.rows * loss.grid.columns * loss.head.mask_count;
    const int size = loss.head.slot_size();
    auto* kernel = slot_kernel_for<HeadKind::yolo>(size);
    if (loss.head.kind == HeadKind::gaussian) kernel = slot_kernel_for<HeadKind::gaussian>(size);
    if (loss.head.kind == HeadKind::region) kernel = slot_kernel_for<HeadKind::region>(size);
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
