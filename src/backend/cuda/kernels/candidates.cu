#include "backend/cuda/kernels/inference.h"
#include "backend/cuda/kernels/pack.cuh"
#include "backend/cuda/kernels/tiling.cuh"

// The claims of all heads that pass a threshold, in two launches with a thread for each place. The first
// counts them. So the second knows where each belongs in the list, whose order then never depends on timing.

namespace stoker::cuda {
namespace {

/// One slot or cell of one image.
class HeadPlace {
public:
    __device__ __forceinline__ HeadPlace(const ScannedHead* heads, int image, int index)
        : head_(heads), place_(index) {
        for (; place_ >= head_->places(); ++head_, ++number_) place_ -= head_->places();
        raw_ = head_->values + (static_cast<size_t>(image) * head_->places() + place_) * head_->place_size();
    }

    /// Calls visit(class, score) for each claim above the threshold.
    template <typename Visitor>
    __device__ __forceinline__ void for_each_claim(float threshold, const Visitor& visit) const {
        const auto scan = [&](int classes, const auto& score_of) {
#pragma unroll 4
            for (int k = 0; k < classes; ++k) {
                const float score = score_of(k);
                if (score > threshold) visit(k, score);
            }
        };
        if (!head_->has_anchors) {
            const DetectHead head = head_->without_anchors;
            return scan(head.classes, [&](int k) { return cell_score(head, raw_, k); });
        }
        const AnchorHead& head = head_->with_anchors;
        const float objectness = slot_output(head, raw_, kObjectness);
        if (objectness > threshold) {
            const ClassProbabilities probability(head, raw_);
            const float confidence = objectness * slot_certainty(head, raw_);
            scan(head.classes, [&](int k) { return confidence * probability[k]; });
        }
    }

    /// Without a class and a score.
    __device__ __forceinline__ FoundCandidate candidate() const {
        const HeadGrid grid = head_->grid;
        const AnchorHead& head = head_->with_anchors;
        const Box box = head_->has_anchors ? slot_box(head, grid, slot_at(head, grid, place_), raw_)
                                           : stretched(cell_box(head_->without_anchors, grid, place_, raw_),
                                                       1.F / grid.columns, 1.F / grid.rows);
        return {box, 0, number_, place_, 0};
    }

private:
    const ScannedHead* head_;
    const float* raw_ = nullptr;
    int place_, number_ = 0;
};

struct BlockPrefix {
    uint64_t before, total;
};

/// The sums of `own` over the block's earlier threads, and over all. Every thread must call it.
__device__ __forceinline__ BlockPrefix block_prefix(uint64_t own) {
    constexpr unsigned kGroup = 16;
    static_assert(kGroup * kGroup == kBlockThreads);
    __shared__ uint64_t values[kBlockThreads], groups[kGroup];
    values[threadIdx.x] = own;
    __syncthreads();
    BlockPrefix result = {};
    const unsigned group = threadIdx.x / kGroup;
    for (unsigned i = group * kGroup; i < threadIdx.x; ++i) result.before += values[i];
    if (threadIdx.x % kGroup == kGroup - 1) groups[group] = result.before + own;
    __syncthreads();
    for (unsigned i = 0; i < kGroup; ++i) {
        result.before += i < group ? groups[i] : 0;
        result.total += groups[i];
    }
    return result;
}

/// The workspace has a count for each place, and after those one for each block.
struct ClaimCounts {
    int index;  ///< This thread's place in its image.
    unsigned block;
    uint32_t *of_place, *of_blocks;

    __device__ __forceinline__ explicit ClaimCounts(const CandidateSearch& search)
        : index(static_cast<int>(blockIdx.x * kBlockThreads + threadIdx.x)),
          block(blockIdx.y * gridDim.x + blockIdx.x),
          of_place(search.workspace + static_cast<size_t>(blockIdx.y) * search.places + index),
          of_blocks(search.workspace + static_cast<size_t>(search.images) * search.places) {}
};

__global__ void __launch_bounds__(kBlockThreads) count_claims_kernel(CandidateSearch search) {
    await_turn();
    const ClaimCounts counts(search);
    uint32_t count = 0;
    if (counts.index < search.places) {
        HeadPlace(search.heads, blockIdx.y, counts.index).for_each_claim(*search.threshold, [&](int, float) {
            ++count;
        });
        *counts.of_place = count;
    }
    const uint64_t total = block_prefix(count).total;
    if (threadIdx.x == 0) counts.of_blocks[counts.block] = static_cast<uint32_t>(total);
}

__global__ void __launch_bounds__(kBlockThreads) list_claims_kernel(CandidateSearch search) {
    await_turn();
    const ClaimCounts counts(search);
    const uint32_t in_block = counts.of_blocks[counts.block];
    const bool starts_image = blockIdx.x == 0, is_last = counts.block + 1 == gridDim.x * gridDim.y;
    if (in_block == 0 && !starts_image && !is_last) return;

    uint64_t share = 0;
    for (unsigned block = threadIdx.x; block < counts.block; block += kBlockThreads)
        share += counts.of_blocks[block];
    const uint64_t before_block = block_prefix(share).total;
    if (threadIdx.x == 0 && starts_image) search.starts[blockIdx.y] = before_block;
    if (threadIdx.x == 0 && is_last) search.starts[search.images] = before_block + in_block;
    if (in_block == 0) return;

    const uint32_t count = counts.index < search.places ? *counts.of_place : 0;
    uint64_t next = before_block + block_prefix(count).before;
    const uint64_t end = smaller(next + count, search.capacity);
    if (next >= end) return;
    const HeadPlace place(search.heads, blockIdx.y, counts.index);
    FoundCandidate claim = place.candidate();
    // The compiler may round the two kernels' scores differently. A thread keeps to its room all the same,
    // and fills it with claims that pass no threshold.
    place.for_each_claim(*search.threshold, [&](int class_id, float score) {
        claim.class_id = class_id;
        claim.score = score;
        if (next < end) search.found[next++] = claim;
    });
    for (claim.score = -INFINITY; next < end; ++next) search.found[next] = claim;
}

}  // namespace

void find_candidates(const Lane& lane, const CandidateSearch& search) {
    const dim3 grid(divide_up(search.places, kBlockThreads), search.images);
    launch_early(lane.launches_early, count_claims_kernel, grid, dim3(kBlockThreads), lane.stream, search);
    launch_early(lane.launches_early, list_claims_kernel, grid, dim3(kBlockThreads), lane.stream, search);
}

}  // namespace stoker::cuda
