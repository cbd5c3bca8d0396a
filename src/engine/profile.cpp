#include "stoker/engine/profile.h"

#include <algorithm>

namespace stoker {
namespace {

Buffer allocate_zeros(Backend& backend, size_t bytes) {
    Buffer buffer = backend.allocate(round_up(bytes + 1, 1024));
    backend.zero(
        dense_tensor(buffer.data(), DataType::f32, 1, 1, static_cast<int>(buffer.bytes() / 1024), 256));
    return buffer;
}

/// The least time of one run of `work`, over several tries. A try is long enough to hide the wait at its end.
template <typename Function>
double best_seconds(Backend& backend, double seconds, Function work) {
    constexpr int kRuns = 4;
    work();
    backend.finish();
    const Stopwatch total;
    double best = 0;
    do {
        const Stopwatch watch;
        for (int run = 0; run < kRuns; ++run) work();
        backend.finish();
        const double taken = watch.seconds() / kRuns;
        best = best > 0 ? std::min(best, taken) : taken;
    } while (total.seconds() < seconds);
    return best;
}

double arithmetic_rate(Backend& backend, const ConvolutionShape& shape, double seconds) {
    ConvolutionPlan& plan = backend.convolution(shape, ConvolutionPass::forward);
    const Buffer input = allocate_zeros(backend, shape.input(nullptr).bytes());
    const Buffer output = allocate_zeros(backend, shape.output(nullptr).bytes());
    const Buffer kernel = allocate_zeros(backend, shape.kernel_count() * size_of(shape.type));
    const Buffer workspace = allocate_zeros(backend, plan.workspace_bytes());
    const ConvolutionData data{input.data(), kernel.data(), output.data(), workspace.data()};
    return count_operations(shape) / best_seconds(backend, seconds, [&] { plan.run(data); });
}

double memory_rate(Backend& backend, double seconds) {
    const size_t bytes = std::min(size_t{256} << 20, backend.free_memory() / 8);
    const Buffer a = allocate_zeros(backend, bytes), b = allocate_zeros(backend, bytes);
    const Tensor x = dense_tensor(a.data(), DataType::f32, 1, 1, static_cast<int>(bytes / 1024), 256);
    Tensor y = x;
    y.data = b.data();
    return 3 * static_cast<double>(x.bytes()) / best_seconds(backend, seconds, [&] { backend.add(y, x, y); });
}

}  // namespace

Cost& Cost::operator+=(const Cost& other) {
    seconds += other.seconds;
    operations += other.operations;
    bytes += other.bytes;
    return *this;
}

void StepProfile::start() {
    backend_.finish();
    watch_.lap();
}

void StepProfile::add(StepPart part, Cost cost) {
    backend_.finish();
    cost.seconds = watch_.lap();
    totals_[part] += cost;
}

void StepProfile::clear() {
    totals_.clear();
    steps_ = 0;
}

std::map<StepPart, Cost> StepProfile::per_step() const {
    std::map<StepPart, Cost> means;
    for (const auto& [part, total] : totals_)
        means[part] = {total.seconds / steps_, total.operations / steps_, total.bytes / steps_};
    return means;
}

Peaks measure_peaks(Backend& backend, DataType type, double seconds) {
    Peaks peaks{.bytes = memory_rate(backend, seconds / 2)};
    // A CPU is at its best while the operands fit its caches, and a GPU needs far more to be full.
    const int scale = backend.info().is_host ? 1 : 4;
    for (const int channels : {256 * scale, 512 * scale}) {
        const ConvolutionShape shape{.type = type,
                                     .images = 4 * scale,
                                     .height = 32,
                                     .width = 36,
                                     .channels = channels,
                                     .filters = channels};
        peaks.operations = std::max(peaks.operations, arithmetic_rate(backend, shape, seconds / 4));
    }
    return peaks;
}

double count_operations(const ConvolutionShape& shape) {
    return 2 * static_cast<double>(shape.output(nullptr).pixels()) *
           static_cast<double>(shape.kernel_count());
}

}  // namespace stoker
