#include <algorithm>
#include <cmath>
#include <functional>

#include "engine/generated_weights.h"
#include "import/onnx/importer.h"
#include "stoker/backend/devices.h"
#include "stoker/base/random.h"
#include "stoker/engine/predictor.h"
#include "stoker/engine/replica.h"
#include "stoker/image/codec.h"
#include "stoker/import/batch_statistics.h"
#include "stoker/model/onnx_export.h"
#include "stoker/model/weights.h"
#include "stoker/onnx/graph.h"
#include "support/messages.h"
#include "support/support.h"

namespace stoker::test {
namespace {

using onnx::Graph;
using onnx::Integers;

/// RGB stripes and blocks, which need no decoder.
std::vector<uint8_t> pattern(int width, int height, int variant = 0) {
    std::vector<uint8_t> pixels;
    for (int y = 0; y < height; ++y) {
        for (int x = 0; x < width; ++x) {
            for (int c = 0; c < 3; ++c)
                pixels.push_back(static_cast<uint8_t>(x / (23 + 9 * c) * 71 + y / (37 - 7 * c) * 113 +
                                                      x * y / 64 + variant * (x + 50 * c)));
        }
    }
    return pixels;
}

Path save_pattern(const TempFolder& folder, const Shape& shape, int variant = 0) {
    Path path = folder / fmt::format("pattern{}.png", variant);
    const std::vector<uint8_t> pixels = pattern(shape.width, shape.height, variant);
    save_image(ImageView::dense(pixels.data(), {shape.width, shape.height}, 3), path);
    return path;
}

/// For each head, every claim on the pattern.
std::vector<std::vector<Candidate>> claims_of(const Model& model, const Parameters& parameters) {
    std::vector<float> input;
    for (const uint8_t value : pattern(model.net.width, model.net.height)) input.push_back(value / 255.F);
    const auto backend = make_cpu_backend();
    Predictor predictor(*backend, model);
    predictor.set_parameters(parameters);
    std::vector<std::vector<Candidate>> claims;
    for (const HeadOutput& output : predictor.predict(input))
        output.head->decode(output.grid, output.values, 0, claims.emplace_back());
    return claims;
}

float distance(const Candidate& a, const Candidate& b) {
    return std::abs(a.box.x - b.box.x) + std::abs(a.box.y - b.box.y) + std::abs(a.box.w - b.box.w) +
           std::abs(a.box.h - b.box.h) + std::abs(a.score - b.score);
}

void check_same_claims(const std::vector<Candidate>& ours, const std::vector<Candidate>& theirs,
                       float tolerance = 1e-4F) {
    REQUIRE(!ours.empty());
    REQUIRE(ours.size() == theirs.size());
    float error = 0;
    for (size_t i = 0; i < ours.size(); ++i)
        error += distance(ours[i], theirs[i]) / (1 + theirs[i].box.w + theirs[i].box.h);
    CHECK(error / ours.size() < tolerance);
}

Model model_for_training(const std::string& cfg) {
    Diagnostics diagnostics;
    Model model = parse_model(cfg, "test.cfg", diagnostics);
    check_detector(model, diagnostics);
    for (const Finding& finding : diagnostics.findings()) FAIL(finding.text());
    return model;
}

std::string conv(int filters, const char* keys) {
    return fmt::format("[conv]\nfilters={}\npad=1\n{}\n", filters, keys);
}

/// A C2f block, a gate, attention with its positional convolution, and the same head at strides 8 and 16.
std::string modern_cfg(const std::string& head, int head_channels) {
    const char* down = "size=3\nstride=2\nbatch_normalize=1\nactivation=swish";
    const std::string detect = conv(head_channels, "activation=linear") + head + "\nclasses=3\n";
    std::string cfg = "[net]\nwidth=96\nheight=64\nchannels=3\nbatch=2\nmax_batches=10\n";
    cfg += conv(8, down) + conv(8, down) + conv(16, down) +
           "[route]\nlayers=-1\ngroups=2\ngroup_id=1\n";  // to 3
    cfg += conv(8, "size=3\nbatch_normalize=1\nactivation=mish") + "[shortcut]\nfrom=-2\n";
    cfg += "[route]\nlayers=2,-1\n[maxpool]\nsize=5\nstride=1\n[avgpool]\n";                 // to 8
    cfg += conv(24, "activation=logistic") + "[scale_channels]\nfrom=7\n" + conv(32, down);  // to 11
    cfg += "[attention]\nheads=2\nkey_dim=4\n[route]\nlayers=11\ngroups=4\ngroup_id=1\n";
    cfg += "[route]\nlayers=11\ngroups=4\ngroup_id=3\n[route]\nlayers=-2,-1\n";
    cfg += conv(16, "size=3\ngroups=16\nbatch_normalize=1\nactivation=linear") +
           "[shortcut]\nfrom=12\n";  // to 17
    return cfg + "[upsample]\n[route]\nlayers=-1,10\n" + detect + "[route]\nlayers=17\n" + detect;
}

ptrdiff_t count_without_routes(const Model& model) {
    return std::ranges::count_if(model.layers,
                                 [](const Layer& layer) { return layer.name != std::string_view("route"); });
}

Parameters generated_parameters(const Model& model) {
    const TempFolder folder;
    return read_complete_weights(folder.write("weights", generated_weights(model, 1.5)), model);
}

ImportedNetwork import_bytes(const std::string& file, const Shape& input = {3, 32, 32}) {
    const TempFolder folder;
    return import_onnx(folder.write("a.onnx", file), {.images = {save_pattern(folder, input)}});
}

/// One iteration on the first patterns, with one object in each.
StepResult train_once(Replica& replica, const Model& model, const StepValues& values) {
    std::vector<uint8_t> pixels;
    const std::vector<Truth> truths(static_cast<size_t>(model.net.batch()) * model.net.augment.max_boxes,
                                    Truth{Box{0.4F, 0.6F, 0.3F, 0.5F}, 1});
    const std::vector<int32_t> counts(model.net.batch(), 1);
    for (int i = 0; i < model.net.batch(); ++i) {
        const std::vector<uint8_t> picture = pattern(model.net.width, model.net.height, i);
        pixels.insert(pixels.end(), picture.begin(), picture.end());
    }
    replica.submit({model.net.width, model.net.height, pixels.data(), truths.data(), counts.data(), values});
    return replica.collect();
}

using Rewrite = std::function<std::string(Graph&, const std::string&)>;

std::string unchanged(Graph& /*graph*/, const std::string& x) {
    return x;
}

/// The least that YOLOX is, with two classes on 4x4 cells. `body` follows its first convolution, and `tail`
/// its rows of 7 values.
std::string tiny_yolox(const Rewrite& body, const Rewrite& tail = unchanged, const char* key = "names",
                       const char* value = "") {
    Graph graph;
    Random random(1);
    const auto convolve = [&](const std::string& x, int64_t filters, int64_t channels, int64_t size) {
        std::vector<float> kernel(filters * channels * size * size);
        for (float& weight : kernel) weight = random.uniform(-0.01F, 0.01F);
        return graph.node("Conv", {x, graph.floats(kernel, {filters, channels, size, size})},
                          {{"strides", Integers{size, size}}});
    };
    graph.input("images", {1, 3, 32, 32}, "");
    const std::string stem = convolve("images", 4, 3, 8);
    graph.enter("body");
    const std::string features = body(graph, stem);
    graph.enter("head");
    const std::string raw = convolve(features, 7, 4, 1);
    const std::string box = graph.slice(raw, 1, 0, 4),
                      scores = graph.node("Sigmoid", {graph.slice(raw, 1, 4, 7)});
    const std::string cells = graph.reshape(graph.concatenate({box, scores}, 1), {1, 7, -1});
    graph.output("output", {tail(graph, graph.node("Transpose", {cells}, {{"perm", Integers{0, 2, 1}}}))},
                 {1, 16, 7}, "");
    graph.describe(key, value);
    return graph.finish();
}

Rewrite one_node(const char* operation, const std::vector<onnx::Attribute>& attributes = {}) {
    return [=](Graph& graph, const std::string& x) { return graph.node(operation, {x}, attributes); };
}

/// Decodes tiny_yolox()'s rows, with the cells' origins `margin` from their corners.
Rewrite decoding(float margin) {
    return [=](Graph& graph, const std::string& rows) {
        std::vector<float> origins;
        for (int y = 0; y < 4; ++y) {
            for (int x = 0; x < 4; ++x) origins.insert(origins.end(), {x + margin, y + margin});
        }
        const std::string centres =
            graph.node("Add", {graph.slice(rows, 2, 0, 2), graph.floats(origins, {16, 2})});
        const std::string boxes =
            graph.concatenate({centres, graph.node("Exp", {graph.slice(rows, 2, 2, 4)})}, 2);
        return graph.concatenate({graph.times(boxes, 8), graph.slice(rows, 2, 4, 7)}, 2);
    };
}

}  // namespace

TEST_CASE("YOLOX gives ONNX Runtime's detections, and trains") {
    if (!have_shared()) return;
    const TempFolder folder;
    const Messages messages;
    const Path photo = shared_path("datasets/coco-val-sample/images/000000006818.jpg");
    const ImportedNetwork network = import_onnx(shared_path("models/yolox_nano.onnx"),
                                                {.images = {photo, save_pattern(folder, {3, 128, 128})}});
    CHECK_CONTAINS(messages.text(), "COCO's are assumed");
    CHECK(network.class_names.at(79) == "toothbrush");
    CHECK(network.model.net.augment.letter_box);

    // From ONNX Runtime 1.32 on the pattern. The box is in pixels.
    struct Golden {
        int head, cell, class_id;
        float x, y, w, h, score;
    };
    const auto claims = claims_of(network.model, network.parameters);
    for (const Golden& golden :
         {Golden{0, 690, 14, 110.70913F, 104.94727F, 35.522335F, 27.714012F, 0.0068754586F},
          Golden{0, 794, 14, 115.42435F, 120.39853F, 58.64269F, 62.908257F, 0.0024764074F},
          Golden{1, 297, 79, 178.2106F, 182.28642F, 306.53592F, 311.987F, 0.010763037F},
          Golden{1, 304, 79, 297.31604F, 186.08507F, 195.9412F, 457.04587F, 0.004062589F},
          Golden{2, 85, 0, 208.06839F, 205.97627F, 408.45914F, 403.48846F, 0.11448413F},
          Golden{2, 70, 0, 203.2365F, 206.25288F, 400.7794F, 403.7263F, 0.024966637F}}) {
        const auto claim = std::ranges::find_if(claims.at(golden.head), [&](const Candidate& candidate) {
            return candidate.place == golden.cell && candidate.class_id == golden.class_id;
        });
        REQUIRE((claim != claims[golden.head].end()));
        const Box box{golden.x / 416, golden.y / 416, golden.w / 416, golden.h / 416};
        CHECK(distance(*claim, {0, box, 0, golden.score}) < 3e-4F);
        CHECK(std::abs(claim->score / golden.score - 1) < 2e-3F);
    }

    Model model = model_for_training(network.cfg).resized(128, 128);
    model.net.mini_batch = 2;
    const auto backend = make_cpu_backend();
    Replica replica(*backend, model, network.parameters);
    std::vector<float> losses;
    for (int iteration = 1; iteration <= 8; ++iteration) {
        const auto correction = [&](double beta) {
            return static_cast<float>(1 / (1 - std::pow(beta, iteration)));
        };
        const StepValues values{0, iteration, 3e-4F, correction(0.9), correction(0.999)};
        losses.push_back(train_once(replica, model, values).loss);
    }
    CHECK(losses.back() < 0.8F * losses.front());
}

TEST_CASE("an export comes back as the same layers and the same function") {
    const std::pair<const char*, int> heads[] = {
        {"[detect]", 67},
        {"[detect]\nreg_max=1", 7},
        {"[detect]\nbox_coding=centre\nobjectness=1", 8},
        {"[yolo]\nanchors=10.5,13,30,20\nnum=2\nscale_x_y=1.05", 16}};
    for (const auto& head : heads) {
        INFO(std::string(head.first));
        const Model model = model_for_training(modern_cfg(head.first, head.second));
        const Parameters parameters = generated_parameters(model);
        const ImportedNetwork network = import_bytes(export_onnx(model, parameters), model.input_shape());
        const Model imported = model_for_training(network.cfg);
        CHECK(count_without_routes(imported) == count_without_routes(model));
        CHECK(imported.parameter_count == model.parameter_count);
        const auto ours = claims_of(imported, network.parameters), theirs = claims_of(model, parameters);
        for (size_t i = 0; i < theirs.size(); ++i) check_same_claims(ours.at(i), theirs[i]);
    }
}

TEST_CASE("an export in FP16 comes back as nearly the same function, with its names") {
    const Model model = model_for_training(modern_cfg("[detect]", 67));
    const Parameters parameters = generated_parameters(model);
    const OnnxOptions options{OnnxForm{OnnxPrecision::fp16}, {"a \"b\"", "c\\", "\xc3\xa9"}};
    const ImportedNetwork network =
        import_bytes(export_onnx(model, parameters, options), model.input_shape());
    CHECK(network.class_names == options.class_names);
    check_same_claims(claims_of(network.model, network.parameters).at(0), claims_of(model, parameters)[0],
                      3e-3F);
    CHECK_CONTAINS(
        error_of([&] { import_bytes(export_onnx(model, parameters, {OnnxForm{.takes_pixels = true}})); }),
        "without -pixels");
}

TEST_CASE("a dilation that no cfg can state keeps its function and its padding") {
    // Each filter sums its window on its own channel, with weights that tell the places apart.
    const auto window = [](int64_t size, int64_t dilation, int64_t padding, bool by_hand) {
        return tiny_yolox([=](Graph& graph, const std::string& x) {
            const int64_t step = by_hand ? dilation : 1, side = (size - 1) * step + 1;
            std::vector<float> kernel(4 * side * side);
            for (int64_t i = 0; i < 4 * size * size; ++i)
                kernel[(i / size / size * side + i / size % size * step) * side + i % size * step] =
                    0.1F * (i % 7 - 3);
            return graph.node(
                "Conv", {x, graph.floats(kernel, {4, 1, side, side})},
                {{"group", 4}, {"dilations", Integers(2, dilation / step)}, {"pads", Integers(4, padding)}});
        });
    };
    for (const auto& [size, padding] : {std::pair(2, 1), std::pair(4, 3)}) {
        const ImportedNetwork dilated = import_bytes(window(size, 2, padding, false)),
                              dense = import_bytes(window(size, 2, padding, true));
        check_same_claims(claims_of(dilated.model, dilated.parameters).at(0),
                          claims_of(dense.model, dense.parameters).at(0));
    }
    CHECK_CONTAINS(error_of([&] { import_bytes(window(2, 10, 5, false)); }), "its window spans 11 pixels");
}

TEST_CASE("measured batch norm is what training finds, and leaves the function alone") {
    const Model model = model_for_training(modern_cfg("[detect]", 67));
    Parameters parameters = generated_parameters(model);
    // A filter of zeros, and one that weight decay has all but removed.
    const ParameterArray& kernel = *model.layers[2].array(Role::kernel);
    const size_t fan_in = kernel.count / kernel.filters;
    for (size_t i = 0; i < 2 * fan_in; ++i) parameters[kernel.offset + i] *= i < fan_in ? 0 : 1e-12F;
    const auto before = claims_of(model, parameters);

    const TempFolder folder;
    const Path broken = folder.write("broken.jpg", "no picture");
    CHECK_CONTAINS(error_of([&] {
                       measure_batch_norm(model, parameters, {&broken, 1}, {DeviceKind::cpu});
                   }),
                   "broken.jpg");
    const std::vector<Path> images = {save_pattern(folder, model.input_shape(), 0), broken,
                                      save_pattern(folder, model.input_shape(), 1)};
    for (const std::vector<Path>& pictures : {std::vector<Path>(), images}) {
        measure_batch_norm(model, parameters, pictures, {DeviceKind::cpu});
        check_same_claims(claims_of(model, parameters)[0], before[0]);
    }

    const auto backend = make_cpu_backend();
    Replica replica(*backend, model, parameters, {.rolling_rate = 1});
    train_once(replica, model, {.iteration = 1});
    const Parameters found = replica.snapshot().parameters;
    for (const int number : {0, 1, 2, 4, 11, 16}) {
        const Layer& layer = model.layers[number];
        const ParameterArray& own = *layer.array(Role::kernel);
        const size_t length = own.count / own.filters;
        for (size_t f = 0; f < own.filters; ++f) {
            INFO("layer ", number, ", filter ", f);
            float squares = 0;
            for (const float weight : std::span(parameters).subspan(own.offset + f * length, length))
                squares += weight * weight;
            CHECK(squares == doctest::Approx(1));
            const size_t mean = layer.array(Role::rolling_mean)->offset + f;
            const size_t variance = layer.array(Role::rolling_variance)->offset + f;
            if (number == 2 && f < 2) {
                CHECK(std::abs(parameters[mean]) < 10);
                continue;
            }
            CHECK(std::abs(found[mean] - parameters[mean]) < 1e-3F);
            // Training's variance is unbiased, which on 48 pixels makes it 2% larger.
            CHECK(std::abs(found[variance] - parameters[variance]) < 0.03F * parameters[variance] + 1e-6F);
        }
    }
}

TEST_CASE("class names are read as Python writes them") {
    const auto names = [](const char* text) {
        return import_bytes(tiny_yolox(unchanged, unchanged, "names", text)).class_names;
    };
    using Names = std::vector<std::string>;
    const char* escaped = R"({0: "driver's: door", 1: 'a\\b\nc\xe9'})";
    const char* json = R"({"0": "a", "1": "b"})";
    CHECK(names(escaped) == Names{"driver's: door", "a\\b c\xc3\xa9"});
    CHECK(names("['a', 'b']") == Names{"a", "b"});
    CHECK(names(json) == Names{"a", "b"});
    CHECK(names("['too few']") == Names{"class0", "class1"});
}

TEST_CASE("what Stoker lacks is refused by name and node") {
    const auto refusal = [](const std::string& file) { return error_of([&] { import_bytes(file); }); };
    const std::string cfg =
        import_bytes(tiny_yolox(one_node("LeakyRelu", {{"alpha", 0.1F}}), decoding(0))).cfg;
    CHECK_CONTAINS(cfg, "activation=leaky");
    CHECK_CONTAINS(cfg, "classes=2\nbox_coding=centre\nreg_max=1\nobjectness=1");

    CHECK_CONTAINS(refusal(tiny_yolox(one_node("LRN"))),
                   "a.onnx: the LRN node 'body/LRN_0_node': Stoker does not have the operator LRN");
    CHECK_CONTAINS(refusal(tiny_yolox(one_node("LeakyRelu", {{"alpha", 0.2F}}))),
                   "the LeakyRelu node 'body/LeakyRelu_0_node': Stoker has no activation");
    CHECK_CONTAINS(refusal(tiny_yolox(one_node("Transpose", {{"perm", Integers{0, 1, 3, 2}}}))),
                   "the Transpose node 'body/Transpose_0_node': Stoker has no layer");
    CHECK_CONTAINS(refusal(tiny_yolox(one_node("MaxPool", {{"kernel_shape", Integers{1, 3}}}))),
                   "'body/MaxPool_0_node': its window must be the same for height and width");
    CHECK_CONTAINS(refusal(tiny_yolox(one_node("QuantizeLinear"))), "it is quantised");
    CHECK_CONTAINS(refusal(tiny_yolox(unchanged, one_node("NonMaxSuppression"))),
                   "Export it without that step");
    CHECK_CONTAINS(refusal(tiny_yolox(unchanged, unchanged, "task", "pose")), "its task is 'pose'");
    // Boxes that are a twentieth of a cell from where our head would put them.
    CHECK_CONTAINS(refusal(tiny_yolox(unchanged, decoding(0.05F))),
                   "none of Stoker's heads gives the boxes and scores");
}

}  // namespace stoker::test
