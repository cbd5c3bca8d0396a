#include "stoker/backend/operation_table.h"

#include <fmt/core.h>

#include <algorithm>

#include "backend/case_run.h"
#include "backend/chain_rows.h"
#include "backend/convolution_rows.h"
#include "backend/gpu_training_rows.h"
#include "backend/inference_rows.h"
#include "backend/loss_rows.h"
#include "backend/paint_rows.h"

namespace stoker {
namespace {

using Table = std::vector<OperationCase>;

/// How the tensors of a row lie in memory: vector paths, their tails, and slices on and off alignment.
struct Layout {
    const char* name;
    Extent extent;
    Margins in, out;
    bool quick = false;
};

constexpr Layout kLayouts[] = {
    {"dense", {2, 6, 10, 32}, {}, {}, true},
    {"odd channels", {3, 5, 7, 21}, {}, {}},
    {"few channels", {2, 8, 12, 3}, {}, {}},
    {"aligned slices", {2, 4, 6, 16}, {16, 8}, {8, 0}},
    {"unaligned slices", {2, 4, 6, 8}, {3, 2}, {1, 4}},
    {"wide", {1, 3, 4, 520}, {}, {}},
    {"many pixels", {2, 36, 40, 24}, {}, {}},
};

void add_element_rows(Table& table, const Layout& l) {
    const auto row = [&](const char* name, std::function<void(CaseRun&)> run) {
        table.push_back({fmt::format("{}, {}", name, l.name), std::move(run), l.quick});
    };
    row("zero", [l](CaseRun& r) { r.backend().zero(r.output(l.extent, l.out)); });
    row("copy", [l](CaseRun& r) {
        const Tensor x = r.tensor(l.extent, l.in);
        r.backend().convert(x, r.output(l.extent, l.out), 1, nullptr);
    });
    row("pixels in", [l](CaseRun& r) {
        const Tensor x = r.byte_tensor(l.extent);
        r.backend().convert(x, r.output(l.extent, l.out), 1.F / 255, nullptr);
    });
    row("widen", [l](CaseRun& r) {
        const Tensor x = r.tensor(l.extent, l.in);
        r.backend().convert(x, r.fp32_tensor(l.extent), 1, nullptr);
    });
    row("scale and narrow", [l](CaseRun& r) {
        const Tensor x = r.fp32_tensor(l.extent);
        const float* scale = r.floats(1, 64, 64);
        r.backend().convert(x, r.output(l.extent, l.out), 0.5F, scale);
    });
    row("add", [l](CaseRun& r) {
        const Tensor a = r.tensor(l.extent, l.in);
        const Tensor b = r.tensor(l.extent);
        r.backend().add(a, b, r.output(l.extent, l.out));
        r.backend().add(b, a, b);
    });
    row("dropout", [l](CaseRun& r) {
        const Tensor x = r.tensor(l.extent, l.in);
        const StepValues* step = r.settings<StepValues>({{.dropout_key = 77}});
        r.backend().dropout(x, {step, 5, 0.3F}, r.output(l.extent, l.out));
    });
    row("upsample and sum blocks", [l](CaseRun& r) {
        const int stride = l.extent.channels % 2 == 0 ? 2 : 3;
        const Extent fine{2, l.extent.height * stride, l.extent.width * stride, l.extent.channels};
        const Extent coarse{2, l.extent.height, l.extent.width, l.extent.channels};
        const Tensor small = r.tensor(coarse, l.in);
        const Tensor large = r.tensor(fine, l.in);
        r.backend().upsample(small, 0.5F, r.output(fine, l.out));
        r.backend().sum_blocks(large, 0.5F, r.output(coarse, l.out));
    });
}

void add_gate_rows(Table& table, const Layout& l) {
    const auto row = [&](const char* name, std::function<void(CaseRun&)> run) {
        table.push_back({fmt::format("{}, {}", name, l.name), std::move(run), l.quick});
    };
    const Extent pooled{l.extent.images, 1, 1, l.extent.channels};
    const Extent plane{l.extent.images, l.extent.height, l.extent.width, 1};
    row("multiply by each kind of gate", [=](CaseRun& r) {
        const Tensor x = r.tensor(l.extent, l.in);
        for (const Extent& extent : {l.extent, pooled, plane}) {
            const Tensor gate = r.tensor(extent, l.out);
            r.backend().multiply(x, gate, r.output(l.extent, l.out));
        }
    });
    row("sums of products", [=](CaseRun& r) {
        const Tensor a = r.tensor(l.extent, l.in);
        const Tensor b = r.tensor(l.extent, l.out);
        r.backend().sum_pixels(a, b, 1, r.output(pooled, l.out));
        r.backend().sum_channels(a, b, r.output(plane, l.out));
    });
    row("average pool", [=](CaseRun& r) {
        const Tensor x = r.tensor(l.extent, l.in);
        r.backend().sum_pixels(x, {}, 0.125F, r.output(pooled, l.out));
        const Tensor dy = r.tensor(pooled, l.out);
        r.backend().upsample(dy, 0.125F, r.output(l.extent, l.in));
    });
}

void add_reorg_row(Table& table, const Layout& l, ReorgOrder order, int stride) {
    const Extent coarse{2, 3, 5, l.extent.channels * stride * stride};
    const Extent fine{2, 3 * stride, 5 * stride, l.extent.channels};
    const auto run = [=](CaseRun& r) {
        const Tensor x = r.tensor(fine, l.in);
        r.backend().reorganize(x, order, r.output(coarse, l.out));
        const Tensor dy = r.tensor(coarse, l.out);
        r.backend().reorganize(dy, order, r.output(fine, l.in));
    };
    table.push_back(
        {fmt::format("{} by {}, {}", order == ReorgOrder::blocks ? "reorg3d" : "reorg", stride, l.name), run,
         l.quick});
}

enum class Affine { batch_norm, bias, none };

void run_normalization(CaseRun& r, const Layout& l, Affine affine, Activation activation) {
    const size_t channels = l.extent.channels;
    const Tensor x =
        r.tensor(l.extent, l.in, affine == Affine::none ? -5 : -3, affine == Affine::none ? 7 : 5);
    Normalization n{.activation = activation};
    NormalizationDeltas deltas;
    if (affine != Affine::none) {
        n.bias = r.floats(channels);
        deltas.bias = r.floats(channels);
    }
    if (affine == Affine::batch_norm) {
        const BatchStatistics statistics{r.floats(channels), r.floats(channels), r.floats(channels),
                                         r.floats(channels, 0, 1)};
        r.backend().batch_statistics(x, statistics);
        n.mean = statistics.mean;
        n.variance = statistics.variance;
        n.scale = r.floats(channels, -3, 3);
        deltas.scale = r.floats(channels);
    }
    r.backend().normalize(x, n, r.output(l.extent, l.out));
    r.backend().normalize_backward(x, n, r.tensor(l.extent, l.out), x, deltas);
}

void add_normalization_rows(Table& table) {
    const auto row = [&](const std::string& name, const Layout& l, Affine affine, Activation activation,
                         bool quick) {
        table.push_back({name, [=](CaseRun& r) { run_normalization(r, l, affine, activation); }, quick});
    };
    for (const Layout& l : kLayouts) {
        row(fmt::format("batch norm, {}", l.name), l, Affine::batch_norm, Activation::mish, l.quick);
        row(fmt::format("bias, {}", l.name), l, Affine::bias, Activation::leaky, l.quick);
    }
    for (int index = 0; index < kActivationCount; ++index) {
        const auto activation = static_cast<Activation>(index);
        const char* name = name_of(activation);
        row(fmt::format("batch norm and {}", name), kLayouts[0], Affine::batch_norm, activation, false);
        row(fmt::format("{} alone", name), kLayouts[1], Affine::none, activation, false);
    }
    row("bias of a head", kLayouts[1], Affine::bias, Activation::linear, false);
    row("bias of a head in slices", kLayouts[4], Affine::bias, Activation::linear, false);
    table.push_back({"parameters off alignment", [](CaseRun& r) {
                         const Extent extent = kLayouts[0].extent;
                         const Tensor x = r.tensor(extent);
                         const Normalization n{.bias = r.floats(extent.channels + 1) + 1};
                         r.backend().normalize(x, n, r.output(extent));
                     }});
    table.push_back(
        {"statistics of a large mean", [](CaseRun& r) {
             const Tensor x = r.tensor({2, 20, 20, 8}, {}, 99, 101);
             r.backend().batch_statistics(x, {r.floats(8), r.floats(8), r.floats(8), r.floats(8)});
         }});
    table.push_back(
        {"statistics at another rolling rate", [](CaseRun& r) {
             const Tensor x = r.tensor({2, 5, 4, 8});
             r.backend().batch_statistics(x, {r.floats(8), r.floats(8), r.floats(8), r.floats(8), 0.3F});
         }});
    const auto at_steps_rate = [](CaseRun& r) {
        const Tensor x = r.tensor({2, 5, 4, 8});
        r.backend().batch_statistics(x, {r.floats(8), r.floats(8), r.floats(8), r.floats(8), kRollingRate,
                                         r.settings<StepValues>({{.rolling_rate = 0.6F}})});
    };
    table.push_back({"statistics at the step's rolling rate", at_steps_rate, true});
    table.push_back(
        {"statistics after an overflow", [](CaseRun& r) {
             const Tensor x = r.output({1, 4, 4, 8});
             r.backend().batch_statistics(x, {r.floats(8), r.floats(8), r.floats(8), r.floats(8)});
         }});
}

void add_pool_row(Table& table, const Layout& l, int size, int stride, int padding) {
    const auto run = [=](CaseRun& r) {
        const PoolWindow window{size, stride, stride, padding / 2};
        const Extent pooled{l.extent.images, (l.extent.height + padding - size) / stride + 1,
                            (l.extent.width + padding - size) / stride + 1, l.extent.channels};
        // The range is so narrow that many values tie.
        const Tensor x = r.tensor(l.extent, l.in, -1.01F, -1);
        auto* winners = r.byte_tensor(pooled).pixel<uint8_t>(0);
        r.backend().max_pool(x, window, r.output(pooled, l.out), winners);
        r.backend().max_pool(r.tensor(l.extent, l.in), window, r.output(pooled), nullptr);
        const Tensor dy = r.tensor(pooled, l.out);
        r.backend().max_pool_backward(dy, window, winners, r.output(l.extent, l.in));
        r.backend().average_pool(r.tensor(l.extent, l.in), window, r.output(pooled, l.out));
        r.backend().average_pool_backward(dy, window, r.output(l.extent, l.in));
    };
    table.push_back({fmt::format("max and average pool {}/{} padding {}, {}", size, stride, padding, l.name),
                     run, l.quick && size == 2});
}

void add_mix_rows(Table& table) {
    for (const int sets : {1, 300}) {
        const auto run = [=](CaseRun& r) {
            for (const MixRule rule : {MixRule::none, MixRule::relu, MixRule::softmax}) {
                const WeightMix mix{r.floats(size_t{3} * sets, -0.5F, 2), 3, sets, 300, rule};
                r.backend().mix_weights(mix, r.floats(900));
                const float* factor_deltas = r.floats(900);
                r.backend().mix_weights_backward(mix, factor_deltas, r.floats(size_t{3} * sets));
            }
        };
        table.push_back({fmt::format("mix of {} sets of weights", sets), run, sets == 1});
    }
}

/// The extent is the output's. `reach` is the largest query, key and value.
void add_attention_row(Table& table, const Layout& l, int heads, int key_dim, float reach = 2) {
    const auto run = [=](CaseRun& r) {
        Extent in = l.extent;
        in.channels += 2 * key_dim * heads;
        const Tensor x = r.tensor(in, l.in, -reach, reach), y = r.output(l.extent, l.out);
        const size_t rows = x.pixels() * heads;
        const Attention attention{heads, key_dim, r.floats(rows),
                                  static_cast<float*>(r.workspace(rows * sizeof(float)))};
        r.backend().attend(x, {heads, key_dim}, r.output(l.extent));
        r.backend().attend(x, attention, y);
        const Tensor dy = r.tensor(l.extent, l.out);
        r.backend().attend_backward(x, attention, y, dy, r.output(in, l.in));
    };
    table.push_back({.name = fmt::format("attention, {}", l.name),
                     .run = run,
                     .quick = l.quick,
                     .tolerance = 4e-5F,
                     .roundings = 3});
}

void add_attention_rows(Table& table) {
    add_attention_row(table, {"as in YOLO11", {1, 7, 10, 128}, {}, {}, true}, 2, 32);
    add_attention_row(table, {"odd slices", {2, 3, 7, 15}, {3, 2}, {1, 4}}, 3, 3);
    add_attention_row(table, {"wide", {1, 2, 3, 70}, {}, {}}, 1, 67);
    add_attention_row(table, {"many pixels", {1, 9, 15, 4}, {}, {}}, 1, 2);
    add_attention_row(table, {"one pixel", {2, 1, 1, 8}, {}, {}}, 2, 4);
    add_attention_row(table, {"products past the range of exp", {1, 4, 5, 8}, {}, {}}, 1, 4, 12);
    // Where one weight is nearly 1, the deltas are small differences of large numbers.
    table.back().tolerance = 2e-3F;
    table.back().fp32_only = true;
}

void run_update(CaseRun& r, bool adam, AverageAction average, bool overflow, bool modern = false) {
    constexpr int kCount = 64 * 700;
    std::vector<float> deltas(kCount);
    for (float& delta : deltas) delta = r.random().uniform(-900, 900);
    if (overflow) deltas[kCount - 100] = INFINITY;
    const std::vector<ParameterSegment> segments = {{.offset = 0, .count = 128, .decays = true},
                                                    {.offset = 128, .count = 64, .rate_factor = 3},
                                                    {.offset = 192, .count = 256, .first_update = 8},
                                                    {.offset = 448, .count = kCount - 448, .clip = 0.9F}};
    const bool narrow = r.rounds_to_16_bits();
    r.backend().update({.rule = {.adam = adam,
                                 .decay = modern ? 0.5F : 0.05F,  // large enough to show in bf16
                                 .average_keep = 0.75F,
                                 .images = 16,
                                 .decoupled = modern,
                                 .warm_average = modern},
                        .step = r.settings<StepValues>({{0, 7, 0.1F, 1.5F, 20, average, 0, 0.6F}}),
                        .segments = r.settings(segments),
                        .segment_count = 4,
                        .count = kCount,
                        .weights = r.floats(kCount),
                        .deltas = r.floats(deltas),
                        .first_moments = r.floats(kCount),
                        .second_moments = adam ? r.floats(kCount, 0, 1) : nullptr,
                        .averages = average != AverageAction::none ? r.floats(kCount) : nullptr,
                        .working_weights = narrow ? r.output({1, 1, 1, kCount}).data : nullptr,
                        .working_type = r.type(),
                        .loss_scale = r.values<LossScale>({{128, 5, 4, 2}}),
                        .gradient_norm = r.floats(1)});
}

void add_update_rows(Table& table) {
    table.push_back({"SGD", [](CaseRun& r) { run_update(r, false, AverageAction::none, false); }, true});
    table.push_back(
        {"SGD, overflow", [](CaseRun& r) { run_update(r, false, AverageAction::start, true); }, true});
    table.push_back(
        {"SGD, adopt the average", [](CaseRun& r) { run_update(r, false, AverageAction::adopt, false); }});
    table.push_back({"Adam", [](CaseRun& r) { run_update(r, true, AverageAction::follow, false); }});
    table.push_back({"AdamW, warm average",
                     [](CaseRun& r) { run_update(r, true, AverageAction::follow, false, true); }, true});
    table.push_back({"Adam, overflow", [](CaseRun& r) { run_update(r, true, AverageAction::follow, true); }});
}

Table make_table() {
    Table table;
    for (const Layout& layout : kLayouts) {
        add_element_rows(table, layout);
        add_gate_rows(table, layout);
        add_pool_row(table, layout, 2, 2, 1);
        add_reorg_row(table, layout, ReorgOrder::blocks, layout.extent.channels % 2 == 0 ? 2 : 3);
        if (layout.extent.channels % 4 == 0) add_reorg_row(table, layout, ReorgOrder::yolov2, 2);
    }
    add_pool_row(table, kLayouts[1], 2, 1, 1);
    add_pool_row(table, kLayouts[1], 3, 2, 0);
    add_pool_row(table, kLayouts[1], 2, 3, 2);
    add_pool_row(table, kLayouts[3], 5, 1, 4);
    add_pool_row(table, kLayouts[0], 13, 1, 12);
    add_reorg_row(table, {"18 channels", {2, 1, 1, 18}, {}, {}}, ReorgOrder::yolov2, 3);
    add_normalization_rows(table);
    add_convolutions(table);
    add_chain_rows(table);
    add_gpu_inference_rows(table);
    add_mix_rows(table);
    add_attention_rows(table);
    add_gpu_training_rows(table);
    add_loss_rows(table);
    add_update_rows(table);
    add_paint_rows(table);
    return table;
}

Table make_large_table() {
    // It takes more blocks than the largest GPU runs at once.
    static constexpr Layout kLarge = {"large", {8, 128, 160, 64}, {}, {}};
    Table table;
    table.push_back({"batch norm, large",
                     [](CaseRun& r) { run_normalization(r, kLarge, Affine::batch_norm, Activation::swish); },
                     false, 1e-4F});
    add_gate_rows(table, {"large", {4, 96, 128, 64}, {}, {}});
    add_convolution_rows(
        table, "3x3 of a real layer",
        {.images = 8, .height = 19, .width = 19, .channels = 64, .filters = 64, .size = 3, .padding = 1});
    return table;
}

}  // namespace

const std::vector<OperationCase>& large_operation_table() {
    static const Table table = make_large_table();
    return table;
}

const std::vector<OperationCase>& operation_table() {
    static const Table table = make_table();
    return table;
}

}  // namespace stoker
