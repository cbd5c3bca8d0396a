#include "backend/convolution_rows.h"

#include <fmt/core.h>

#include <algorithm>

#include "backend/case_run.h"

namespace stoker {
namespace {

using Table = std::vector<OperationCase>;

/// As the engine does it for inference: in one pass where the back end can, and else in two.
void run_inference(CaseRun& r, ConvolutionShape s, Activation activation, Margins margins) {
    s.type = r.type();
    const Extent out{s.images, s.output_height(), s.output_width(), s.filters};
    const Tensor x = r.tensor({s.images, s.height, s.width, s.channels}, margins);
    const Tensor kernel = r.tensor({s.filters, s.size, s.size, s.channels / s.groups}, {}, -0.2F, 0.2F);
    const float* bias = r.floats(s.filters);
    const Tensor y = r.output(out, margins);
    if (const auto fused = r.backend().fuse(s, activation)) {
        fused->lay_out(x, {}, y);
        void* packed = r.workspace(fused->packed_bytes());
        fused->pack(kernel.pixel<float>(0), bias, packed);
        return fused->run(x, packed, y, r.workspace(fused->workspace_bytes()));
    }
    ConvolutionPlan& plan = r.backend().convolution(s, ConvolutionPass::forward);
    const size_t input_bytes = round_up(x.bytes(), 256);
    auto* both = static_cast<std::byte*>(r.workspace(input_bytes + y.bytes()));
    r.backend().convert(x, s.input(both), 1, nullptr);
    plan.run({both, kernel.data, both + input_bytes, r.workspace(plan.workspace_bytes())});
    r.backend().normalize(s.output(both + input_bytes), {.bias = bias, .activation = activation}, y);
}

void add_inference_rows(Table& table, const char* name, const ConvolutionShape& shape) {
    const auto row = [&](const char* form, Activation activation, Margins margins) {
        const auto run = [=](CaseRun& r) { run_inference(r, shape, activation, margins); };
        table.push_back({fmt::format("inference {}, {}", name, form), run, false, 1e-4F, true});
    };
    row("leaky", Activation::leaky, {});
    row("mish on slices", Activation::mish, {3, 2});
}

/// As the engine does it between two layers with batch norm: on the way where the plans can, and else apart.
void run_between_normalizations(CaseRun& r, ConvolutionShape s) {
    s.type = r.type();
    const Extent kernel{s.filters, s.size, s.size, s.channels / s.groups};
    const Tensor x = r.tensor({s.images, s.height, s.width, s.channels});
    const Tensor y = r.output({s.images, s.output_height(), s.output_width(), s.filters});
    const Normalization before{r.floats(s.channels), r.floats(s.channels, 0.5F, 2), r.floats(s.channels),
                               r.floats(s.channels), Activation::mish};
    const BatchStatistics after{r.floats(s.filters), r.floats(s.filters), r.floats(s.filters),
                                r.floats(s.filters, 0, 1)};
    void* normalized = r.workspace(x.bytes());
    r.backend().normalize(x, before, s.input(normalized));
    for (const auto pass : {ConvolutionPass::forward, ConvolutionPass::backward_kernel}) {
        const bool forward = pass == ConvolutionPass::forward;
        ConvolutionPlan& plan = r.backend().convolution(s, pass);
        plan.run({plan.normalizes_input() ? x.data : normalized,
                  (forward ? r.tensor(kernel) : r.fp32_tensor(kernel)).data, y.data,
                  r.workspace(plan.workspace_bytes()), plan.normalizes_input() ? &before : nullptr,
                  plan.gathers_statistics() ? &after : nullptr});
        if (forward && !plan.gathers_statistics()) r.backend().batch_statistics(y, after);
    }
}

enum class Source { plain, with_other_readers, batch_norm, batch_norm_with_other_readers };

/// A layer's backward pass and the start of its source's, as the engine does them: in one sweep where the
/// back end can, and else apart. Only what both ways leave alike is compared.
void run_backward(CaseRun& r, ConvolutionShape s, Source source) {
    s.type = r.type();
    const bool normalizes = source >= Source::batch_norm;
    const Extent in{s.images, s.height, s.width, s.channels};
    const Extent out{s.images, s.output_height(), s.output_width(), s.filters};
    const Extent weights{s.filters, s.size, s.size, s.channels / s.groups};
    const Tensor x = r.tensor(in), y = r.tensor(out), kernel = r.tensor(weights), dx = r.output(in);
    const Tensor dy = r.tensor(out, normalizes ? Margins{} : Margins{3, 2});
    const bool others =
        source == Source::with_other_readers || source == Source::batch_norm_with_other_readers;
    const Tensor other = others ? r.tensor(in, {normalizes ? 8 : 0, 0}) : Tensor{};
    auto* const kernel_delta = r.fp32_tensor(weights, -9, 9).pixel<float>(0);
    const auto batch_norm = [&](size_t channels, Activation activation) {
        return Normalization{r.floats(channels), r.floats(channels, 0.5F, 2), r.floats(channels, 0.5F, 1),
                             r.floats(channels), activation};
    };
    Normalization before = batch_norm(s.channels, Activation::swish);
    const Normalization after = batch_norm(s.filters, Activation::mish);
    NormalizationDeltas before_deltas{r.floats(s.channels), r.floats(s.channels)};
    const NormalizationDeltas deltas{r.floats(s.filters), r.floats(s.filters)};

    Backend& backend = r.backend();
    FusedBackward* const fused = backend.fuse_backward(s);
    const auto plan = [&](ConvolutionPass pass) { return &backend.convolution(s, pass); };
    // Both ways must take the same operands from the run, so the largest needs of either are in one.
    const size_t sums_at = round_up(x.bytes(), 256),
                 delta_at = sums_at + round_up(8 * size_t{1} * s.channels, 256);
    auto* const room = static_cast<std::byte*>(r.workspace(delta_at + y.bytes()));
    void* const workspace =
        r.workspace(fused != nullptr ? fused->workspace_bytes()
                                     : std::max(plan(ConvolutionPass::backward_kernel)->workspace_bytes(),
                                                plan(ConvolutionPass::backward_input)->workspace_bytes()));
    if (fused != nullptr) {
        auto* const sums = normalizes ? reinterpret_cast<float*>(room + sums_at) : nullptr;
        fused->run({x.data, normalizes ? &before : nullptr, kernel.data, kernel_delta, dy, &after, y.data,
                    &deltas, dx.data, other, sums, workspace});
        before_deltas.sums = sums;
        before.activation = Activation::linear;
    } else {
        if (normalizes) backend.normalize(x, before, s.input(room));
        backend.normalize_backward(y, after, dy, s.output(room + delta_at), deltas);
        plan(ConvolutionPass::backward_kernel)
            ->run({normalizes ? room : x.data, kernel_delta, room + delta_at, workspace});
        plan(ConvolutionPass::backward_input)->run({dx.data, kernel.data, room + delta_at, workspace});
        if (others) backend.add(dx, other, dx);
    }
    if (!normalizes) return;
    backend.normalize_backward(x, before, dx, x, before_deltas);
    backend.zero(dx);
}

void add_backward_rows(Table& table, const char* name, const ConvolutionShape& shape, bool quick) {
    const auto row = [&](const char* form, Source source) {
        table.push_back({fmt::format("convolution {}, backward {}", name, form),
                         [=](CaseRun& r) { run_backward(r, shape, source); }, quick, 1e-4F, false, 4});
    };
    row("from a slice", Source::plain);
    row("beside other readers", Source::with_other_readers);
    row("into a batch norm", Source::batch_norm);
    row("into a batch norm beside other readers", Source::batch_norm_with_other_readers);
}

}  // namespace

void add_convolution_rows(Table& table, const char* name, const ConvolutionShape& shape, bool quick) {
    constexpr const char* kPassNames[] = {"forward", "input delta", "kernel delta"};
    for (const auto pass :
         {ConvolutionPass::forward, ConvolutionPass::backward_input, ConvolutionPass::backward_kernel}) {
        const auto run = [=](CaseRun& r) {
            ConvolutionShape s = shape;
            s.type = r.type();
            const Extent in{s.images, s.height, s.width, s.channels};
            const Extent out{s.images, s.output_height(), s.output_width(), s.filters};
            const Extent kernel{s.filters, s.size, s.size, s.channels / s.groups};
            ConvolutionPlan& plan = r.backend().convolution(s, pass);
            plan.run(
                {(pass == ConvolutionPass::backward_input ? r.output(in) : r.tensor(in)).data,
                 (pass == ConvolutionPass::backward_kernel ? r.fp32_tensor(kernel, -9, 9) : r.tensor(kernel))
                     .data,
                 (pass == ConvolutionPass::forward ? r.output(out) : r.tensor(out)).data,
                 r.workspace(plan.workspace_bytes())});
        };
        table.push_back(
            {fmt::format("convolution {}, {}", name, kPassNames[static_cast<int>(pass)]), run, quick, 1e-4F});
    }
    const auto fused = [=](CaseRun& r) { run_between_normalizations(r, shape); };
    table.push_back(
        {fmt::format("convolution {}, between batch norms", name), fused, quick, 1e-4F, false, 4});
    if ((shape.size == 1 && shape.padding == 0) || shape.groups == shape.filters)
        add_backward_rows(table, name, shape, quick);
    add_inference_rows(table, name, shape);
}

void add_convolutions(Table& table) {
    const auto same = [](int images, int height, int width, int channels, int filters, int size,
                         int stride = 1) {
        return ConvolutionShape{.images = images,
                                .height = height,
                                .width = width,
                                .channels = channels,
                                .filters = filters,
                                .size = size,
                                .stride_y = stride,
                                .stride_x = stride,
                                .padding = size / 2};
    };
    const auto with = [](ConvolutionShape shape, int ConvolutionShape::*field, int value) {
        shape.*field = value;
        return shape;
    };
    add_convolution_rows(table, "first layer", same(2, 18, 22, 3, 32, 3, 2), true);
    add_convolution_rows(table, "first layer of stride 1", same(2, 9, 21, 3, 16, 3));
    add_convolution_rows(table, "grey first layer", same(2, 11, 9, 1, 32, 3, 2));
    add_convolution_rows(table, "1x1", same(2, 9, 11, 64, 32, 1), true);
    add_convolution_rows(table, "1x1 of odd channels", same(3, 11, 13, 21, 13, 1));
    add_convolution_rows(table, "1x1 of spread channels", same(2, 12, 13, 128, 256, 1));
    add_convolution_rows(table, "1x1 of five and nine vectors", same(2, 9, 7, 75, 141, 1));
    add_convolution_rows(table, "1x1 of seven vectors, and deep", same(1, 10, 11, 300, 107, 1));
    add_convolution_rows(table, "head", same(2, 5, 4, 48, 21, 1));
    add_convolution_rows(table, "3x3", same(2, 7, 6, 16, 24, 3));
    add_convolution_rows(table, "3x3 of one image", same(1, 16, 17, 32, 32, 3), true);
    add_convolution_rows(table, "3x3 of many tiles", same(3, 17, 22, 32, 64, 3));
    add_convolution_rows(table, "3x3 of a large kernel", same(13, 5, 6, 160, 128, 3));
    add_convolution_rows(table, "3x3 stride 2", same(2, 12, 9, 32, 64, 3, 2));
    add_convolution_rows(table, "unequal strides",
                         with(same(2, 8, 9, 8, 8, 3), &ConvolutionShape::stride_x, 2));
    add_convolution_rows(table, "2x2 without padding",
                         with(same(2, 7, 6, 8, 16, 2, 2), &ConvolutionShape::padding, 0));
    add_convolution_rows(
        table, "dilated",
        with(with(same(2, 9, 8, 16, 16, 3), &ConvolutionShape::dilation, 2), &ConvolutionShape::padding, 2));
    add_convolution_rows(table, "grouped", with(same(2, 6, 7, 32, 16, 3), &ConvolutionShape::groups, 4));
    add_convolution_rows(table, "depthwise", with(same(2, 9, 8, 24, 24, 3, 2), &ConvolutionShape::groups, 24),
                         true);
    add_convolution_rows(table, "depthwise 5x5",
                         with(same(2, 6, 7, 40, 40, 5), &ConvolutionShape::groups, 40));
    add_convolution_rows(table, "depthwise of odd channels",
                         with(same(5, 5, 6, 21, 21, 3), &ConvolutionShape::groups, 21));
    const auto depthwise = [&](const char* name, const ConvolutionShape& shape) {
        add_convolution_rows(table, fmt::format("depthwise {}", name).c_str(),
                             with(shape, &ConvolutionShape::groups, shape.channels));
    };
    depthwise("of long rows", same(2, 19, 23, 16, 16, 3));
    depthwise("of spread channels", same(1, 4, 9, 128, 128, 3));
    depthwise("5x5 stride 2", same(2, 13, 30, 8, 8, 5, 2));
    depthwise("7x7", same(1, 9, 15, 12, 12, 7));
    depthwise("7x7 stride 2", same(1, 10, 19, 8, 8, 7, 2));
    depthwise("of one pixel", same(40, 1, 1, 8, 8, 3, 2));
    depthwise("1x1", same(2, 5, 9, 20, 20, 1));
    depthwise("2x2 stride 3", with(same(2, 10, 12, 8, 8, 2, 3), &ConvolutionShape::padding, 0));
    depthwise("of unequal strides", with(same(2, 8, 21, 8, 8, 3), &ConvolutionShape::stride_y, 2));
    depthwise("dilated", with(with(same(2, 9, 11, 8, 8, 3), &ConvolutionShape::dilation, 2),
                              &ConvolutionShape::padding, 4));
    add_convolution_rows(table, "two filters for each channel",
                         with(same(2, 5, 6, 6, 12, 3, 2), &ConvolutionShape::groups, 6));
    add_convolution_rows(table, "1x1 of few channels", same(2, 40, 36, 4, 8, 1));
    add_convolution_rows(table, "1x1 of few pixels", same(1, 3, 5, 384, 128, 1));
    add_convolution_rows(table, "1x1 stride 2", same(2, 7, 6, 8, 20, 1, 2));
    add_convolution_rows(table, "1x1 with padding",
                         with(same(2, 4, 5, 8, 4, 1), &ConvolutionShape::padding, 2));
    add_convolution_rows(table, "3x3 stride 2 of many bands", same(1, 45, 270, 16, 8, 3, 2));
    add_convolution_rows(table, "3x3 stride 2 of many channels", same(4, 5, 4, 128, 136, 3, 2));
    add_convolution_rows(table, "3x3 of images that share tiles", same(4, 13, 9, 16, 48, 3));
    add_convolution_rows(table, "3x3 stride 2 of many tiles", same(1, 81, 78, 16, 32, 3, 2));
    add_convolution_rows(table, "3x3 stride 2 of images that share tiles", same(16, 19, 20, 40, 16, 3, 2));
    add_convolution_rows(table, "3x3 of a large kernel and few tiles", same(1, 14, 14, 160, 128, 3));
    add_inference_rows(table, "deep head", same(1, 9, 7, 600, 51, 1));
    add_inference_rows(table, "of few filters", same(1, 3, 3, 530, 3, 1));
    add_inference_rows(table, "3x3 of a wide kernel", same(1, 10, 11, 128, 160, 3));
    add_inference_rows(table, "depthwise of long rows",
                       with(same(2, 4, 17, 21, 21, 3), &ConvolutionShape::groups, 21));
}

}  // namespace stoker
