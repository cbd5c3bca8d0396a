#include "backend/cuda/training_operations.h"

#include "backend/cuda/status.h"

namespace stoker::cuda {

TrainingOperations::TrainingOperations(const Streams& streams, Lane& lane, Convolutions& convolutions)
    : streams_(streams),
      lane_(lane),
      convolutions_(convolutions),
      fork_(create_event(cudaEventDisableTiming)) {}

const Lane& TrainingOperations::lane() const {
    streams_.use(Queue::compute);
    return lane_;
}

void TrainingOperations::pad(const Tensor& x, const Tensor& y, float factor) {
    cuda::pad(lane(), x, y, factor);
}

void TrainingOperations::normalize_and_add(const Tensor& x, const Normalization& normalization,
                                           const Tensor& addend, const Tensor& y) {
    cuda::normalize_and_add(lane(), x, normalization, addend, y);
}

void TrainingOperations::accumulate(std::span<const Accumulation> all) {
    accumulate_all(lane(), all.data(), all.size());
}

void TrainingOperations::run_beside(ConvolutionPlan& plan, const ConvolutionData& data, int ticket) {
    cudaStream_t first = lane().stream, second = streams_.second_stream();
    while (std::ssize(joins_) <= ticket) joins_.push_back(create_event(cudaEventDisableTiming));
    check(cudaEventRecord(fork_.get(), first), "ordering its work");
    check(cudaStreamWaitEvent(second, fork_.get(), cudaEventWaitDefault), "ordering its work");
    convolutions_.run_on(second, plan, data);
    check(cudaEventRecord(joins_[ticket].get(), second), "ordering its work");
}

void TrainingOperations::rejoin(int ticket) {
    check(cudaStreamWaitEvent(lane().stream, joins_.at(ticket).get(), cudaEventWaitDefault),
          "ordering its work");
}

}  // namespace stoker::cuda
