#include "backend/gpu_training_rows.h"

#include <fmt/core.h>

#include <algorithm>

#include "backend/case_run.h"
#include "stoker/backend/gpu_training.h"

namespace stoker {
namespace {

/// Dense room for tensors that only one of the two ways needs. Both must take the same operands from a run.
Tensor scratch_like(CaseRun& r, const Tensor& tensor, DataType type) {
    return dense_tensor(r.workspace(tensor.count() * sizeof(float)), type, tensor.images, tensor.height,
                        tensor.width, tensor.channels);
}

void run_pad(CaseRun& r, bool from_bytes, Extent from, Extent to) {
    const Tensor x = from_bytes ? r.byte_tensor(from) : r.tensor(from), y = r.output(to);
    const float factor = from_bytes ? 1.F / 255 : 1;
    if (GpuTraining* gpu = r.backend().gpu_training()) return gpu->pad(x, y, factor);
    r.backend().zero(y);
    Tensor filled = y.slice(0, x.channels);
    filled.images = x.images;
    r.backend().convert(x, filled, factor, nullptr);
}

void run_normalize_and_add(CaseRun& r, int channels, Margins margins) {
    const Extent extent{2, 9, 11, channels};
    const Tensor x = r.tensor(extent), addend = r.tensor(extent, margins), y = r.output(extent, margins);
    const BatchStatistics statistics{r.floats(channels), r.floats(channels), r.floats(channels),
                                     r.floats(channels, 0, 1)};
    const Normalization normalization{statistics.mean, statistics.variance, r.floats(channels),
                                      r.floats(channels), Activation::mish};
    GpuTraining* const gpu = r.backend().gpu_training();
    if (gpu != nullptr) gpu->launch_early(true);
    r.backend().batch_statistics(x, statistics);
    if (gpu != nullptr) {
        gpu->normalize_and_add(x, normalization, addend, y);
        return gpu->launch_early(false);
    }
    r.backend().normalize(x, normalization, y);
    r.backend().add(y, addend, y);
}

/// More terms than one launch takes: long and short ones, a slice, and two for the same sums.
void run_accumulate(CaseRun& r) {
    constexpr int kTerms = 130;
    Backend& backend = r.backend();
    const Tensor terms = r.tensor({1, 1, 8 * kTerms, 8}), sums = r.fp32_tensor({1, 1, 8 * kTerms, 8});
    std::vector<Accumulation> all;
    for (size_t i = 0; i < kTerms; ++i) {
        all.push_back({dense_tensor(terms.data, r.type(), 1, 1, 1 + static_cast<int>(i % 8), 8),
                       sums.pixel<float>(8 * i)});
        all.back().term.data = static_cast<std::byte*>(terms.data) + 64 * i * size_of(r.type());
    }
    const Tensor slice = r.tensor({5, 3, 3, 3}, {0, 5}), large = r.tensor({31, 3, 3, 33});
    all.push_back({slice, r.floats(slice.count())});
    all.push_back({large, r.floats(large.count())});
    all.push_back(all.back());
    void* const room = r.workspace(large.count() * sizeof(float));
    if (GpuTraining* gpu = backend.gpu_training()) return gpu->accumulate(all);
    for (const auto& [term, target] : all) {
        const auto floats_at = [&, &like = term](void* data) {
            return dense_tensor(data, DataType::f32, like.images, like.height, like.width, like.channels);
        };
        backend.convert(term, floats_at(room), 1, nullptr);
        backend.add(floats_at(target), floats_at(room), floats_at(target));
    }
}

/// A layer whose input is a slice: forward, its kernel's delta on the second stream, and its input's delta
/// added to a slice.
void run_on_slices(CaseRun& r, int size) {
    Backend& backend = r.backend();
    GpuTraining* const gpu = backend.gpu_training();
    ConvolutionShape s{r.type(), 2, 8, 10, 16, 24, size, 1, 1, size / 2};
    const Extent in{2, 8, 10, 16}, out{2, 8, 10, 24}, weights{24, size, size, 16};
    const Tensor x = r.tensor(in, {16, 0}), dx = r.tensor(in, {8, 8}), dy = r.tensor(out), y = r.output(out);
    const Tensor kernel = r.tensor(weights), sums = r.fp32_tensor(weights);
    const Tensor dense = scratch_like(r, x, r.type()), rounded = scratch_like(r, kernel, r.type());
    const auto run = [&](ConvolutionPass pass, void* input, void* kernel_data, void* output,
                         bool beside = false) {
        ConvolutionPlan& plan = backend.convolution(s, pass);
        const ConvolutionData data{input, kernel_data, output, r.workspace(plan.workspace_bytes())};
        beside ? gpu->run_beside(plan, data, 0) : plan.run(data);
    };
    if (gpu == nullptr) {
        backend.convert(x, dense, 1, nullptr);
        run(ConvolutionPass::forward, dense.data, kernel.data, y.data);
        run(ConvolutionPass::backward_kernel, dense.data, sums.data, dy.data);
        run(ConvolutionPass::backward_input, dense.data, kernel.data, dy.data);
        return backend.add(dx, dense, dx);
    }
    s.input_stride = x.stride;
    run(ConvolutionPass::forward, x.data, kernel.data, y.data);
    s.rounded_kernel_delta = true;
    run(ConvolutionPass::backward_kernel, x.data, rounded.data, dy.data, true);
    s.rounded_kernel_delta = false;
    s.adds_input_delta = true;
    run(ConvolutionPass::backward_input, dx.data, kernel.data, dy.data);
    gpu->rejoin(0);
    const Accumulation all[] = {{rounded, sums.pixel<float>(0)}};
    gpu->accumulate(all);
}

}  // namespace

// None is part of the check before first use, as a path that fails its contest only costs speed.
void add_gpu_training_rows(std::vector<OperationCase>& table) {
    const auto row = [&](const std::string& name, std::function<void(CaseRun&)> run) {
        table.push_back({"fast path: " + name, std::move(run), false, 1e-4F, false, 2});
    };
    row("pixels padded to 4 channels", [](CaseRun& r) { run_pad(r, true, {2, 19, 23, 3}, {2, 19, 23, 4}); });
    row("pixels padded to 8 channels", [](CaseRun& r) { run_pad(r, true, {2, 7, 9, 1}, {2, 7, 9, 8}); });
    row("a kernel with more filters", [](CaseRun& r) { run_pad(r, false, {21, 1, 1, 48}, {24, 1, 1, 48}); });
    row("a kernel with more channels", [](CaseRun& r) { run_pad(r, false, {13, 3, 3, 3}, {16, 3, 3, 8}); });
    row("batch norm and shortcut, launched early", [](CaseRun& r) { run_normalize_and_add(r, 32, {8, 0}); });
    row("batch norm and shortcut of odd channels", [](CaseRun& r) { run_normalize_and_add(r, 21, {3, 2}); });
    row("many kernels' deltas at once", run_accumulate);
    for (const int size : {1, 3})
        row(fmt::format("{0}x{0} on slices and two streams", size),
            [=](CaseRun& r) { run_on_slices(r, size); });
}

}  // namespace stoker
