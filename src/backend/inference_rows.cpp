#include "backend/inference_rows.h"

#include <fmt/core.h>

#include <algorithm>

#include "backend/case_run.h"
#include "stoker/backend/gpu_inference.h"

namespace stoker {
namespace {

struct LayerCase {
    const char* name;
    ConvolutionShape shape;
    Activation activation;
    Margins margins{};
    bool from_bytes = false, has_shortcut = false, to_fp32 = false;
};

/// In one step where the back end can, and else apart. Both take the same operands from the run.
void run_layer(CaseRun& r, const LayerCase& layer) {
    Backend& backend = r.backend();
    ConvolutionShape s = layer.shape;
    s.type = r.type();
    const Extent in{s.images, s.height, s.width, s.channels};
    const Extent out{s.images, s.output_height(), s.output_width(), s.filters};
    const Extent weights{s.filters, s.size, s.size, s.channels / s.groups};
    const Tensor x = layer.from_bytes ? r.byte_tensor(in) : r.tensor(in, layer.margins);
    const Tensor kernel = r.tensor(weights, {}, -0.2F, 0.2F), masters = r.fp32_tensor(weights);
    const float* bias = r.floats(s.filters);
    const Tensor addend = layer.has_shortcut ? r.tensor(out, layer.margins) : Tensor();
    const Tensor y = layer.to_fp32 ? r.fp32_tensor(out) : r.output(out, layer.margins);
    backend.convert(kernel, masters, 1, nullptr);

    if (backend.gpu_inference() != nullptr) {
        const auto fused = backend.fuse(s, layer.activation);
        fused->lay_out(x, addend, y);
        void* packed = r.workspace(fused->packed_bytes());
        fused->pack(masters.pixel<float>(0), bias, packed);
        return fused->run_and_add(x, packed, addend, y, r.workspace(fused->workspace_bytes()));
    }
    ConvolutionPlan& plan = backend.convolution(s, ConvolutionPass::forward);
    const size_t input_bytes = round_up(s.input(nullptr).bytes(), 256);
    auto* both = static_cast<std::byte*>(r.workspace(input_bytes + s.output(nullptr).bytes()));
    const Tensor sums = s.output(both + input_bytes);
    backend.convert(x, s.input(both), layer.from_bytes ? 1.F / 255 : 1, nullptr);
    plan.run({both, kernel.data, sums.data, r.workspace(plan.workspace_bytes())});
    backend.normalize(sums, {.bias = bias, .activation = layer.activation}, sums);
    if (layer.has_shortcut) backend.add(sums, addend, sums);
    backend.convert(sums, y, 1, nullptr);
}

void add_layer_rows(std::vector<OperationCase>& table) {
    const auto same = [](int height, int width, int channels, int filters, int size, int stride = 1,
                         int groups = 1) {
        return ConvolutionShape{DataType::f32, 2,      height, width,    channels, filters,
                                size,          stride, stride, size / 2, 1,        groups};
    };
    using enum Activation;
    const LayerCase layers[] = {
        {.name = "from bytes", .shape = same(13, 18, 3, 16, 3, 2), .activation = leaky, .from_bytes = true},
        {.name = "from grey bytes", .shape = same(5, 7, 1, 12, 3), .activation = swish, .from_bytes = true},
        {.name = "with a shortcut, on slices",
         .shape = same(5, 7, 16, 24, 3),
         .activation = mish,
         .margins = {8, 16},
         .has_shortcut = true},
        {.name = "with a shortcut, on odd slices",
         .shape = same(5, 4, 6, 10, 3),
         .activation = gelu,
         .margins = {3, 2},
         .has_shortcut = true},
        {.name = "with ReLU", .shape = same(6, 5, 16, 16, 1), .activation = relu},
        {.name = "of a head", .shape = same(5, 4, 24, 21, 1), .activation = linear, .to_fp32 = true},
        {.name = "of depthwise filters",
         .shape = same(7, 9, 16, 16, 5, 2, 16),
         .activation = relu6,
         .margins = {8, 0},
         .has_shortcut = true},
        {.name = "of groups",
         .shape = same(4, 5, 16, 16, 3, 1, 2),
         .activation = logistic,
         .has_shortcut = true}};
    for (const LayerCase& layer : layers) {
        table.push_back({fmt::format("whole layer {}", layer.name),
                         [layer](CaseRun& r) { run_layer(r, layer); }, false, 1e-4F, false, 3});
    }
}

/// The list by its definition, from one value after another.
void list_on_host(const std::vector<ScannedHead>& heads, const std::vector<std::vector<float>>& values,
                  int images, float threshold, std::vector<uint64_t>& starts,
                  std::vector<FoundCandidate>& found) {
    for (int image = 0; image < images; ++image) {
        starts[image] = found.size();
        for (int number = 0; number < std::ssize(heads); ++number) {
            const ScannedHead& h = heads[number];
            const AnchorHead& a = h.with_anchors;
            for (int place = 0; place < h.places(); ++place) {
                const float* raw =
                    &values[number][static_cast<size_t>(image * h.places() + place) * h.place_size()];
                const Box box = h.has_anchors ? slot_box(a, h.grid, slot_at(a, h.grid, place), raw)
                                              : stretched(cell_box(h.without_anchors, h.grid, place, raw),
                                                          1.F / h.grid.columns, 1.F / h.grid.rows);
                for (int k = 0; k < a.classes; ++k) {
                    const float score = h.has_anchors
                                            ? slot_output(a, raw, kObjectness) * slot_certainty(a, raw) *
                                                  slot_output(a, raw, kFirstClass + k)
                                            : cell_score(h.without_anchors, raw, k);
                    if (score > threshold) found.push_back({box, score, number, place, k});
                }
            }
        }
    }
    starts[images] = found.size();
}

std::vector<ScannedHead> each_kind_of_head() {
    constexpr int kClasses = 3;
    std::vector<ScannedHead> heads(5);
    for (int side = 9; ScannedHead & head : heads) {
        head.grid = {side, side - 1, 64, 48};
        --side;
        head.with_anchors.classes = head.without_anchors.classes = kClasses;
        head.with_anchors.anchor_count = head.with_anchors.mask_count = 2;
        head.with_anchors.anchors[1] = {6, 9};
        head.with_anchors.mask[0] = 1;
    }
    heads[0].with_anchors.scale_x_y = 1.1F;
    heads[1].with_anchors.has_uncertainty = true;
    heads[2].with_anchors.anchors_in_cells = true;
    heads[2].with_anchors.class_rule = ClassRule::softmax;
    heads[3].has_anchors = heads[4].has_anchors = false;
    heads[3].without_anchors.reg_max = 4;
    heads[4].without_anchors = {kClasses, 1, BoxCoding::centre, true};
    return heads;
}

void run_search(CaseRun& r, float threshold, size_t capacity) {
    constexpr int kImages = 3;
    Backend& backend = r.backend();
    std::vector<ScannedHead> heads = each_kind_of_head();
    std::vector<std::vector<float>> values;
    CandidateSearch search{.images = kImages, .capacity = capacity};
    for (ScannedHead& head : heads) {
        std::vector<float>& own = values.emplace_back(size_t{kImages} * head.places() * head.place_size());
        std::ranges::generate(own, [&] { return r.random().uniform(-3, 2); });
        head.values = r.floats(own);
        search.places += head.places();
    }
    search.heads = r.settings(heads);
    search.threshold = r.floats(std::vector{threshold});
    search.found = static_cast<FoundCandidate*>(r.workspace(capacity * sizeof(FoundCandidate)));
    search.workspace = static_cast<uint32_t*>(r.workspace(search.workspace_bytes()));
    std::vector<uint64_t> starts(kImages + 1);
    search.starts = static_cast<uint64_t*>(r.workspace(starts.size() * sizeof(uint64_t)));

    std::vector<FoundCandidate> found;
    if (GpuInference* gpu = backend.gpu_inference()) {
        gpu->find_candidates(search);
        found.resize(capacity);
        backend.download(starts.data(), search.starts, starts.size() * sizeof(uint64_t));
        backend.download_now(found.data(), search.found, capacity * sizeof(FoundCandidate));
    } else {
        list_on_host(heads, values, kImages, threshold, starts, found);
    }
    // Operands are compared only at equal sizes.
    found.resize(std::min<size_t>(starts.back(), capacity));
    found.resize(capacity);
    std::vector<int32_t> names;
    std::vector<float> numbers;
    for (const auto& [box, score, head, place, class_id] : found) {
        names.insert(names.end(), {head, place, class_id});
        numbers.insert(numbers.end(), {box.x, box.y, box.w, box.h, score});
    }
    r.values(starts);
    r.values(names);
    r.floats(numbers);
}

}  // namespace

void add_gpu_inference_rows(std::vector<OperationCase>& table) {
    add_layer_rows(table);
    const auto row = [&](const char* name, float threshold, size_t capacity) {
        table.push_back({name, [=](CaseRun& r) { run_search(r, threshold, capacity); }, false, 1e-4F, true});
    };
    row("candidates of each kind of head", 0.5F, 1000);
    row("candidates, none", 1, 10);
    row("candidates, more than the list holds", 0.1F, 700);
}

}  // namespace stoker
