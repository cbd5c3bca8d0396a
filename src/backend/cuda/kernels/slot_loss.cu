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
    row[0] = own.box_cost;
    row[1] = own.score_cost;
    row[2] = own.iou_sum;
    row[3] = own.assignments;
    row[4] = own.class_cost;
    __syncthreads();
    HeadFigures total;
    if (threadIdx.x != 0) return total;
    for (const float* part : staged) total.add({part[0], part[1], part[2], part[3], part[4]});
    return total;
}

/// A thread takes one slot at a time; blockIdx.y is the image.
template <typename Rule, int stage_size>
__global__ void __launch_bounds__(kSlotThreads, kSlotBlocks)
    slot_loss_kernel(Rule rule, SlotOperands operands, const float* raw, float* delta, HeadFigures* partial) {
    __shared__ float staged[kSlotThreads * stage_size];
    const int thread = static_cast<int>(threadIdx.x), image = static_cast<int>(blockIdx.y);
    const int slots = operands.slots();
    const int size = operands.head.slot_size();
    const bool stage = size <= stage_size;

    HeadFigures figures;
    for (int first = blockIdx.x * kSlotThreads; first < slots; first += gridDim.x * kSlotThreads) {
        const size_t start = (static_cast<size_t>(image) * slots + first) * size;
        const int count = smaller(slots - first, int{kSlotThreads});
        if (thread < count) {
            const int own = thread * size;
            figures.add(rule.compute(operands.task(image, first + thread, raw + start + own,
                                                   (stage ? staged : delta + start) + own)));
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

/// Each rule has kernels of its own, so that none pays for the registers of another.
template <typename Rule>
void launch_slots(const Lane& lane, const Rule& rule, const SlotOperands& operands, const Tensor& raw,
                  const Tensor& delta, HeadFigures* figures) {
    const int slots = operands.slots(), size = operands.head.slot_size();
    auto* kernel = size > kSmallStage && size <= kLargeStage ? &slot_loss_kernel<Rule, kLargeStage>
                                                             : &slot_loss_kernel<Rule, kSmallStage>;
    // Slots with truths take far longer than the rest, so a few waves balance better than one.
    const int wanted = std::min(4 * resident_blocks(lane, kernel, kSlotThreads), 32768);
    const int blocks = std::min(divide_up(slots, kSlotThreads), divide_up(wanted, raw.images));
    static_assert(size_t{2} * 32768 * sizeof(HeadFigures) <= kScratchFloats * sizeof(float));
    auto* partial = reinterpret_cast<HeadFigures*>(lane.scratch);
    launch(kernel, dim3(blocks, raw.images), dim3(kSlotThreads), lane.stream, rule, operands,
           raw.pixel<const float>(0), delta.pixel<float>(0), partial);
    launch(figures_kernel, dim3(1), dim3(kBlockThreads), lane.stream, partial, blocks * raw.images, figures);
}

}  // namespace

void slot_loss(const Lane& lane, const SlotRule& rule, const SlotOperands& operands, const Tensor& raw,
               const Tensor& delta, HeadFigures* figures) {
    require(raw.images <= 32768, "at most 32768 images in a mini-batch: raise subdivisions");
    std::visit([&](const auto& kind) { launch_slots(lane, kind, operands, raw, delta, figures); }, rule);
}

}  // namespace stoker::cuda
