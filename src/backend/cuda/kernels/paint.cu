#include "backend/cuda/kernels/launch.cuh"
#include "backend/cuda/kernels/paint_kernels.h"

namespace stoker::cuda {
namespace {

/// A block's rows are neighbours in the source too, so they share what the cache has fetched.
constexpr unsigned kPatchWidth = 32, kPatchHeight = 8;

dim3 patches_of(unsigned width, unsigned height, unsigned images) {
    return {(width + kPatchWidth - 1) / kPatchWidth, (height + kPatchHeight - 1) / kPatchHeight, images};
}

template <int kChannels>
__global__ void paint_kernel(PaintJob job) {
    const auto x = static_cast<int>(blockIdx.x * kPatchWidth + threadIdx.x);
    const auto y = static_cast<int>(blockIdx.y * kPatchHeight + threadIdx.y);
    if (x < job.width && y < job.height) job.paint<kChannels>(static_cast<int>(blockIdx.z), x, y);
}

template <int kChannels>
__global__ void reduce_photo_kernel(ReduceJob job) {
    const auto x = static_cast<int>(blockIdx.x * kPatchWidth + threadIdx.x);
    const auto y = static_cast<int>(blockIdx.y * kPatchHeight + threadIdx.y);
    if (x < job.width && y < job.height) job.reduce<kChannels>(x, y);
}

}  // namespace

void paint_samples(cudaStream_t stream, const PaintJob& job) {
    require(job.images <= 65535, "a batch of at most 65535 images to paint it");
    launch(job.channels == 1 ? paint_kernel<1> : paint_kernel<3>,
           patches_of(job.width, job.height, job.images), dim3(kPatchWidth, kPatchHeight), stream, job);
}

void reduce_photo(cudaStream_t stream, const ReduceJob& job) {
    launch(job.channels == 1 ? reduce_photo_kernel<1> : reduce_photo_kernel<3>,
           patches_of(job.width, job.height, 1), dim3(kPatchWidth, kPatchHeight), stream, job);
}

}  // namespace stoker::cuda
