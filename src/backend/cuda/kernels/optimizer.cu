#include "backend/cuda/kernels/pack.cuh"
#include "backend/cuda/kernels/tiling.cuh"

namespace stoker::cuda {
namespace {

using Floats = Pack<float, 4>;
constexpr int kPacksPerThread = 4;
constexpr size_t kBlockFloats = size_t{4} * kPacksPerThread * kBlockThreads;

/// Each block takes one stretch of the flat buffers, so a thread seldom moves to another segment.
__device__ __forceinline__ size_t own_index(int pack) {
    return blockIdx.x * kBlockFloats + static_cast<size_t>(pack * kBlockThreads + threadIdx.x) * 4;
}

/// Every thread of the block calls it; the first gets the sum. The order is fixed.
__device__ __forceinline__ float block_sum(float own) {
    constexpr unsigned kRow = 16;
    __shared__ float staged[kBlockThreads];
    staged[threadIdx.x] = own;
    __syncthreads();
    if (threadIdx.x < kRow) {
        for (unsigned i = threadIdx.x + kRow; i < kBlockThreads; i += kRow) own += staged[i];
        staged[threadIdx.x] = own;
    }
    __syncthreads();
    if (threadIdx.x == 0) {
        for (unsigned i = 1; i < kRow; ++i) own += staged[i];
    }
    return own;
}

/// One pass over the deltas finds an overflow, and leaves each block's sum of squares.
__global__ void __launch_bounds__(kBlockThreads)
    measure_deltas_kernel(const float* deltas, size_t count, const LossScale* loss_scale,
                          float* block_squares, int32_t* overflowed) {
    const float unscale = 1 / loss_scale->scale;
    bool finite = true;
    float squares = 0;
#pragma unroll
    for (int pack = 0; pack < kPacksPerThread; ++pack) {
        float values[4] = {};
        if (own_index(pack) < count) Floats::load(deltas + own_index(pack)).unpack(values);
#pragma unroll
        for (const float value : values) {
            finite &= is_finite(value);
            squares += (value * unscale) * (value * unscale);
        }
    }
    if (!finite) *overflowed = 1;  // all who write it write the same
    squares = block_sum(squares);
    if (threadIdx.x == 0) block_squares[blockIdx.x] = squares;
}

/// The last segment that starts at or before `index`.
__device__ __forceinline__ const ParameterSegment* find_segment(const Update& update, size_t index) {
    int low = 0, high = update.segment_count - 1;
    while (low < high) {
        const int middle = (low + high + 1) / 2;
        if (update.segments[middle].offset <= index) {
            low = middle;
        } else {
            high = middle - 1;
        }
    }
    return update.segments + low;
}

template <bool adam>
__device__ __forceinline__ void apply_deltas(const Update& update, const StepValues& step,
                                             const ParameterSegment& segment, float unscale, size_t index,
                                             float (&weights)[4]) {
    float deltas[4], first[4], second[4] = {};
    Floats::load(update.deltas + index).unpack(deltas);
    Floats::load(update.first_moments + index).unpack(first);
    if constexpr (adam) Floats::load(update.second_moments + index).unpack(second);
#pragma unroll
    for (int i = 0; i < 4; ++i) {
        weights[i] = updated_weight<adam>(update.rule, step, segment, weights[i], deltas[i] * unscale,
                                          first[i], second[i]);
    }
    Floats::of(first).store(update.first_moments + index);
    if constexpr (adam) Floats::of(second).store(update.second_moments + index);
}

__device__ __forceinline__ void act_on_average(const Update& update, const StepValues& step, size_t index,
                                               float (&weights)[4]) {
    float averages[4];
    Floats::load(update.averages + index).unpack(averages);
#pragma unroll
    for (int i = 0; i < 4; ++i) update_average(update.rule, step, weights[i], averages[i]);
    Floats::of(averages).store(update.averages + index);
}

template <typename Working, bool adam>
__global__ void __launch_bounds__(kBlockThreads) update_kernel(Update update, const int32_t* overflowed) {
    const StepValues step = *update.step;
    const bool skip = *overflowed != 0;
    const float unscale = 1 / update.loss_scale->scale;
    const float zeros[4] = {};
    const ParameterSegment* segment = find_segment(update, own_index(0));
#pragma unroll 1
    for (int pack = 0; pack < kPacksPerThread && own_index(pack) < update.count; ++pack) {
        const size_t index = own_index(pack);
        while (index >= segment->offset + segment->count) ++segment;
        float weights[4];
        Floats::load(update.weights + index).unpack(weights);
        if (!skip && step.iteration >= segment->first_update)
            apply_deltas<adam>(update, step, *segment, unscale, index, weights);
        if (update.averages != nullptr && step.average != AverageAction::none)
            act_on_average(update, step, index, weights);
        Floats::of(weights).store(update.weights + index);
        Floats::of(zeros).store(update.deltas + index);
        if (update.working_weights != nullptr)
            Pack<Working, 4>::of(weights).store(static_cast<Working*>(update.working_weights) + index);
    }
}

/// A kernel of its own, since every block of the update reads what it changes.
__global__ void __launch_bounds__(kBlockThreads)
    finish_update_kernel(Update update, const float* block_squares, unsigned blocks, int32_t* overflowed) {
    float squares = 0;
#pragma unroll 4
    for (unsigned i = threadIdx.x; i < blocks; i += kBlockThreads) squares += block_squares[i];
    squares = block_sum(squares);
    if (threadIdx.x != 0) return;
    *update.gradient_norm = sqrtf(squares) / update.rule.images;
    update.loss_scale->after_update(*overflowed != 0);
    *overflowed = 0;
}

}  // namespace

void update(const Lane& lane, const Update& update) {
    const dim3 grid(static_cast<unsigned>(divide_up(update.count, kBlockFloats)));
    const dim3 block(kBlockThreads);
    require(grid.x <= kScratchFloats, "at most 2^32 parameters");
    if (update.count > 0) {
        launch(measure_deltas_kernel, grid, block, lane.stream, update.deltas, update.count,
               update.loss_scale, lane.scratch, lane.overflowed);
        with_type(update.working_type, [&](auto value) {
            using T = decltype(value);
            launch(update.rule.adam ? update_kernel<T, true> : update_kernel<T, false>, grid, block,
                   lane.stream, update, lane.overflowed);
        });
    }
    launch(finish_update_kernel, dim3(1), block, lane.stream, update, lane.scratch, grid.x, lane.overflowed);
}

}  // namespace stoker::cuda
