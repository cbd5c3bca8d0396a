#include "backend/cuda/kernels/tiling.cuh"
#include "stoker/math/aligned_deltas.h"

// The steps of math/aligned_assignment.h, a kernel each. The cells ask the objects and never the other way
// round, so no two threads write to one place. blockIdx.y is the image, and blockIdx.z the scale where a
// thread has a cell.

namespace stoker::cuda {
namespace {

constexpr int kAlignedThreads = 128;
/// Leaves a thread 128 registers.
constexpr int kAlignedBlocks = 4;
/// For each scale, so that their figures fit the scratch memory.
constexpr int kMostCellBlocks = 16384;
static_assert(sizeof(float) + sizeof(HeadFigures) * kMostCellBlocks * kMaxScales <=
              kScratchFloats * sizeof(float));

/// Shared memory cannot be declared with a type that has default values.
template <typename T, int count>
__device__ __forceinline__ T* shared_array() {
    __shared__ uint32_t words[count * sizeof(T) / sizeof(uint32_t)];
    return reinterpret_cast<T*>(words);
}

/// Calls join(a, b) until thread 0 has joined what all threads have written. Every thread of the block calls
/// it.
template <typename Join>
__device__ __forceinline__ void join_threads(const Join& join) {
    const int thread = static_cast<int>(threadIdx.x);
    for (int half = kAlignedThreads / 2; half > 0; half /= 2) {
        __syncthreads();
        if (thread < half) join(thread, thread + half);
    }
}

/// Thread 0 stores the sum of all threads' values.
template <typename T>
__device__ __forceinline__ void store_block_sum(const T& own, T* sum) {
    T* staged = shared_array<T, kAlignedThreads>();
    staged[threadIdx.x] = own;
    join_threads([&](int a, int b) { staged[a].add(staged[b]); });
    if (threadIdx.x == 0) *sum = staged[0];
    __syncthreads();
}

struct TargetSum {
    float value = 0;

    __device__ __forceinline__ void add(const TargetSum& other) { value += other.value; }
};

/// The threads of a block share out an object's candidates.
template <typename Visitor>
__device__ __forceinline__ void for_own_candidates(const AlignedLoss& loss, const AlignedObject& object,
                                                   const Visitor& visit) {
    for (int s = 0; s < loss.scale_count; ++s) {
        const AlignedScale& scale = loss.scales[s];
        const CellRange range = object.candidates(scale);
        for (int i = static_cast<int>(threadIdx.x); i < range.count(); i += kAlignedThreads)
            visit(scale, range.cell(scale.grid, i));
    }
}

__device__ __forceinline__ int own_cell() {
    return static_cast<int>(blockIdx.x * kAlignedThreads + threadIdx.x);
}

__global__ void __launch_bounds__(kAlignedThreads, kAlignedBlocks) boxes_kernel(AlignedLoss loss) {
    const AlignedScale& scale = loss.scales[blockIdx.z];
    const int cell = own_cell();
    if (cell >= scale.cells()) return;
    const Box box = cell_box(scale.head, scale.grid, cell, scale.raw + scale.offset(blockIdx.y, cell));
    loss.boxes(blockIdx.y)[scale.first_cell + cell] = in_pixels(box, scale.width(), scale.height());
}

/// A block takes an object. Each thread keeps the best of its own candidates, and then the lists are merged.
__global__ void __launch_bounds__(kAlignedThreads, kAlignedBlocks) picks_kernel(AlignedLoss loss) {
    constexpr ptrdiff_t kListStep = kMaxTopK + 1;  // spreads the lists over the banks
    Pick* lists = shared_array<Pick, kAlignedThreads * kListStep>();
    Pick* own = lists + threadIdx.x * kListStep;
    const int topk = loss.topk;
    for (int truth = static_cast<int>(blockIdx.x); truth < loss.truth_counts[blockIdx.y];
         truth += gridDim.x) {
        const AlignedObject object(loss, blockIdx.y, truth);
        for (int place = 0; place < topk; ++place) own[place] = {};
        for_own_candidates(loss, object,
                           [&](const AlignedScale& scale, int cell) { object.consider(scale, cell, own); });
        join_threads([&](int /*own*/, int other) {
            for (int place = 0; place < topk; ++place)
                AlignedObject::offer(lists[other * kListStep + place], own, topk);
        });
        for (int place = 0; place < topk && threadIdx.x == 0; ++place)
            loss.picks(blockIdx.y, truth)[place] = own[place];
        __syncthreads();
    }
}

__global__ void __launch_bounds__(kAlignedThreads, kAlignedBlocks) claims_kernel(AlignedLoss loss) {
    const AlignedScale& scale = loss.scales[blockIdx.z];
    const int cell = own_cell();
    if (cell < scale.cells())
        loss.claims(blockIdx.y)[scale.first_cell + cell] = settle_claim(loss, blockIdx.y, scale, cell);
}

/// A block takes an object.
__global__ void __launch_bounds__(kAlignedThreads, kAlignedBlocks) winnings_kernel(AlignedLoss loss) {
    const Claim* claims = loss.claims(blockIdx.y);
    for (int truth = static_cast<int>(blockIdx.x); truth < loss.truth_counts[blockIdx.y];
         truth += gridDim.x) {
        Winnings won;
        for_own_candidates(loss, AlignedObject(loss, blockIdx.y, truth),
                           [&](const AlignedScale& scale, int own) {
                               const int cell = scale.first_cell + own;
                               if (claims[cell].truth == truth) won.add(claims[cell]);
                           });
        store_block_sum(won, loss.winnings(blockIdx.y) + truth);
    }
}

/// One block.
__global__ void __launch_bounds__(kAlignedThreads, kAlignedBlocks)
    target_sum_kernel(AlignedLoss loss, TargetSum* sum) {
    constexpr int kThreadsOfImage = 8;
    const int thread = static_cast<int>(threadIdx.x);
    TargetSum own;
    for (int image = thread / kThreadsOfImage; image < loss.images;
         image += kAlignedThreads / kThreadsOfImage) {
        for (int truth = thread % kThreadsOfImage; truth < loss.truth_counts[image]; truth += kThreadsOfImage)
            own.value += summed_targets(loss.winnings(image)[truth]);
    }
    store_block_sum(own, sum);
}

/// A block first writes a run of cells as background, with adjacent threads on adjacent values. Then each
/// thread finishes one of the cells.
__global__ void __launch_bounds__(kAlignedThreads, kAlignedBlocks)
    aligned_deltas_kernel(AlignedLoss loss, const TargetSum* target_sum, HeadFigures* partial) {
    const AlignedScale& scale = loss.scales[blockIdx.z];
    const DetectHead head = scale.head;
    const int thread = static_cast<int>(threadIdx.x), channels = head.channels();
    const size_t image = blockIdx.y;
    const float factor = loss_factor(loss, target_sum->value),
                class_factor = factor * scale.rule.cls_normalizer;

    HeadFigures figures;
    for (int first = blockIdx.x * kAlignedThreads; first < scale.cells();
         first += gridDim.x * kAlignedThreads) {
        const int count = smaller(scale.cells() - first, int{kAlignedThreads});
        const float* raw = scale.raw + scale.offset(image, first);
        float* delta = scale.delta + scale.offset(image, first);
        float cost = 0;
        for (int i = thread; i < count * channels; i += kAlignedThreads) {
            const int channel = i % channels, class_id = channel - head.first_class();
            float value = 0;
            if (class_id >= 0) {
                const ScoreOdds score(ScoreOdds::against_object(head, raw + (i - channel)), raw[i]);
                const float weight = class_factor * scale.class_weights[class_id];
                value = weight * score.class_delta();
                cost += weight * score.loss();
            }
            delta[i] = value;
        }
        figures.add({0, cost, 0, 0, cost});
        __syncthreads();

        if (thread >= count) continue;
        const int start = thread * channels;
        if (head.objectness)
            delta[start + head.box_channels()] = class_factor * background_object_delta(scale, raw + start);
        const float target = cell_target(loss, image, scale.first_cell + first + thread);
        if (target != 0)
            figures.add(AssignedCell(loss, scale, image, first + thread, target * factor).learn());
    }
    store_block_sum(figures,
                    partial + (size_t{blockIdx.z} * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x);
}

/// A block takes a scale, which has `count` partial figures.
__global__ void scale_figures_kernel(AlignedLoss loss, const HeadFigures* partial, int count) {
    HeadFigures own;
    for (int i = static_cast<int>(threadIdx.x); i < count; i += kAlignedThreads)
        own.add(partial[blockIdx.x * count + i]);
    store_block_sum(own, loss.scales[blockIdx.x].figures);
}

}  // namespace

void aligned_loss(const Lane& lane, const AlignedLoss& loss) {
    require(loss.images <= kMostCellBlocks, "at most 16384 images in a mini-batch: raise subdivisions");
    const int cell_blocks = divide_up(loss.most_columns * loss.most_rows, kAlignedThreads);
    const dim3 block(kAlignedThreads), over_cells(cell_blocks, loss.images, loss.scale_count);
    const dim3 over_objects(std::min(loss.max_truths, 64), loss.images);
    auto* target_sum = reinterpret_cast<TargetSum*>(lane.scratch);
    auto* partial = reinterpret_cast<HeadFigures*>(lane.scratch + 1);

    launch(boxes_kernel, over_cells, block, lane.stream, loss);
    launch(picks_kernel, over_objects, block, lane.stream, loss);
    launch(claims_kernel, over_cells, block, lane.stream, loss);
    launch(winnings_kernel, over_objects, block, lane.stream, loss);
    launch(target_sum_kernel, dim3(1), block, lane.stream, loss, target_sum);
    const int blocks = std::min(cell_blocks, kMostCellBlocks / loss.images);
    launch(aligned_deltas_kernel, dim3(blocks, loss.images, loss.scale_count), block, lane.stream, loss,
           target_sum, partial);
    launch(scale_figures_kernel, dim3(loss.scale_count), block, lane.stream, loss, partial,
           blocks * loss.images);
}

}  // namespace stoker::cuda
