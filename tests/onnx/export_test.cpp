#include "stoker/model/onnx_export.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>

#include "cli/darknet.h"
#include "engine/generated_weights.h"
#include "stoker/backend/devices.h"
#include "stoker/base/random.h"
#include "stoker/base/text.h"
#include "stoker/engine/predictor.h"
#include "stoker/model/calibration.h"
#include "stoker/model/weights.h"
#include "stoker/onnx/reader.h"
#include "stoker/train/saved_names.h"

namespace stoker::test {
namespace {

constexpr int kImages = 2;

std::string conv(int filters, const std::string& keys = "") {
    const char* activation = keys.find("activation") == std::string::npos ? "activation=leaky" : "";
    return fmt::format("[conv]\nfilters={}\n{}\nsize=3\npad=1\n{}\n", filters, keys, activation);
}

/// Every kind of head, each on the layer before them all.
std::string cfg_of_heads(int layer) {
    const std::string back = fmt::format("[route]\nlayers={}\n", layer);
    const std::string linear = "activation=linear", anchors = "classes=3\nnum=2\nanchors=5,7,12,9\n";
    std::string cfg = conv(8, linear) + "[yolo]\nmask=1\nscale_x_y=1.2\n" + anchors + back;
    cfg += conv(16, "activation=logistic") + "[yolo]\nnew_coords=1\nscale_x_y=2\n" + anchors + back;
    cfg += conv(24, linear) + "[Gaussian_yolo]\nscale_x_y=1.1\n" + anchors + back;
    cfg += conv(20) + "[attention]\nheads=2\nkey_dim=3\n" + conv(23, linear) +
           "[detect]\nclasses=3\nreg_max=5\n" + back;
    cfg += conv(7, linear) + "[detect]\nclasses=3\nreg_max=1\n" + back;
    cfg += conv(8, linear) + "[detect]\nclasses=3\nbox_coding=centre\nobjectness=1\n" + back;
    cfg += conv(16, linear) + "[region]\nsoftmax=1\n" + anchors + back;
    cfg += conv(16, linear) + "[region]\n" + anchors + back;
    return cfg + conv(8, linear) + "[yolo]\nmask=0\n" + anchors;  // the last head has the say on NMS
}

/// Every layer, activation and head, with the keys that change how they are written.
std::string cfg_of_everything() {
    std::string cfg = "[net]\nwidth=64\nheight=32\nchannels=3\n" + conv(8, "batch_normalize=1\nstride_x=2");
    cfg += conv(8, "batch_normalize=1\ngroups=2") +
           conv(8, "batch_normalize=1\ngroups=2\nshare_index=1\ndilation=2");
    cfg += conv(4) + conv(6) + "[shortcut]\nfrom=2,3\nactivation=mish\n[dropout]\n";  // to 6
    cfg +=
        "[maxpool]\nsize=2\nstride=1\n[maxpool]\nsize=3\nstride=2\n[upsample]\nstride=2\nscale=0.5\n";  // to
                                                                                                        // 9
    cfg += "[route]\nlayers=-1,0\ngroups=2\ngroup_id=1\n" + conv(4) + "[reorg]\nstride=2\n";  // to 12
    cfg += "[route]\nlayers=11\n[reorg3d]\nstride=2\n[sam]\nfrom=12\nactivation=tanh\n";      // to 15
    cfg += "[avgpool]\n" + conv(16, "activation=logistic") + "[scale_channels]\nfrom=15\n";   // to 18
    cfg += conv(1, "activation=logistic") +
           "[scale_channels]\nfrom=18\nscale_wh=1\n[upsample]\nstride=-2\nscale=2\n";
    cfg += "[upsample]\nstride=1\nscale=3\n";  // 22: wide enough to reach every corner of the activations
    std::string all = "[route]\nlayers=";
    for (int index = 0; index < kActivationCount; ++index) {
        cfg += "[route]\nlayers=22\n" +
               conv(4, fmt::format("activation={}", name_of(static_cast<Activation>(index))));
        all += fmt::format("{}{}", index == 0 ? "" : ",", 24 + 2 * index);
    }
    cfg += all + "\n[upsample]\nstride=1\nscale=0.1\n";
    cfg +=
        "[batchnorm]\n[activation]\nactivation=hard_swish\n[local_avgpool]\nsize=3\n"
        "[shortcut]\nfrom=-2,22\nweights_type=per_channel\nweights_normalization=softmax\n"
        "[shortcut]\nfrom=-3\nweights_type=per_feature\nweights_normalization=relu\n";
    cfg += fmt::format("[implicit]\nfilters={}\nmean=1\n[scale_channels]\nfrom=-2\n", 4 * kActivationCount);
    return cfg + cfg_of_heads(31 + 2 * kActivationCount);
}

struct Outputs {
    std::vector<float> input, boxes, scores;  ///< In the order of the ONNX file's.
};

Outputs our_outputs(const Model& model, const Parameters& parameters) {
    const Shape shape = model.input_shape();
    const size_t plane = shape.count() / shape.channels;
    Outputs outputs{.input = std::vector<float>(kImages * shape.count())};
    std::vector<float> nhwc(outputs.input.size());
    Random random(5);
    for (size_t i = 0; i < nhwc.size(); ++i) {
        const size_t channel = i % shape.channels, pixel = i / shape.channels % plane,
                     image = i / shape.count();
        const uint64_t patch = mix_bits(pixel % shape.width / 12 + pixel / shape.width / 20 * 100 +
                                        ((image * 3 + channel) << 20));
        nhwc[i] = static_cast<float>(patch % 4) / 4 + random.uniform(0, 0.25F);
        outputs.input[(image * shape.channels + channel) * plane + pixel] = nhwc[i];
    }
    const auto backend = make_cpu_backend();
    Predictor predictor(*backend, model, {.batch = kImages});
    predictor.set_parameters(parameters);
    const std::vector<HeadOutput>& heads = predictor.predict(nhwc);
    for (int image = 0; image < kImages; ++image) {
        for (const HeadOutput& output : heads) {
            std::vector<Candidate> all;
            output.head->decode(output.grid, output.image(image), -INFINITY, all);
            for (const auto& [place, box, class_id, score] : all) {
                if (class_id == 0) outputs.boxes.insert(outputs.boxes.end(), {box.x, box.y, box.w, box.h});
                outputs.scores.push_back(score);
            }
        }
    }
    return outputs;
}

/// Exports as a user does. If STOKER_ONNX_CASES names a folder, the files and our outputs are left there.
void export_case(const std::string& name, const Path& cfg, const Path& weights) {
    INFO(name);
    const TempFolder folder;
    const Outcome outcome =
        run_darknet_ok({"export", to_text(cfg), to_text(weights), "out.onnx"}, folder.path());
    CHECK_CONTAINS(outcome.err, "Wrote out.onnx");
    const Model model = read_model(cfg);
    const Parameters parameters = read_complete_weights(weights, model);
    const std::string file = read_file(folder / "out.onnx");
    CHECK((file ==
           export_onnx(model, parameters, {.class_names = find_saved_names(weights, model.classes).names})));

    const char* cases = std::getenv("STOKER_ONNX_CASES");
    if (cases == nullptr) return;
    const auto leave = [&](const char* ending, const std::vector<float>& values) {
        write_file(to_path(cases) / (name + ending),
                   {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(float)});
    };
    const Outputs ours = our_outputs(model, parameters);
    write_file(to_path(cases) / (name + ".onnx"), file);
    write_file(to_path(cases) / (name + ".cfg"), read_file(cfg));
    write_file(to_path(cases) / (name + ".weights"), read_file(weights));
    leave(".images", ours.input);
    leave(".boxes", ours.boxes);
    leave(".scores", ours.scores);
}

void export_with_generated_weights(const std::string& name, const Path& cfg, double gain) {
    const TempFolder folder;
    export_case(name, cfg, folder.write("weights", generated_weights(read_model(cfg), gain)));
}

/// Two convolutions and a head, as small.cfg and small.weights.
struct Small {
    Small() {
        const std::string cfg = "[net]\nwidth=32\nheight=32\nchannels=3\n" + conv(16, "stride=2") +
                                conv(12, "stride=2") + conv(7, "activation=linear") +
                                "[yolo]\nclasses=2\nnum=1\nanchors=5,7\n";
        model = read_model(folder.write("small.cfg", cfg));
        parameters = read_complete_weights(folder.write("small.weights", generated_weights(model, 1)), model);
    }

    Outcome run(Arguments flags) const {
        flags.insert(flags.begin(), {"export", "small.cfg", "small.weights", "out.onnx"});
        return run_darknet(flags, folder.path());
    }
    onnx::Document exported(const Arguments& flags) const {
        const Outcome outcome = run(flags);
        REQUIRE_MESSAGE(outcome.status == 0, outcome.err);
        return onnx::read_document(folder / "out.onnx");
    }

    TempFolder folder;
    Model model;
    Parameters parameters;
};

const onnx::Node& convolution_of(const onnx::Document& document, int layer) {
    const auto node = std::ranges::find_if(document.nodes, [&](const onnx::Node& n) {
        return n.name.starts_with(fmt::format("convolutional_{}/Conv_", layer));
    });
    REQUIRE((node != document.nodes.end()));
    return *node;
}

const onnx::Node& maker_of(const onnx::Document& document, const std::string& value) {
    const auto node =
        std::ranges::find(document.nodes, value, [](const onnx::Node& n) { return n.outputs[0]; });
    REQUIRE((node != document.nodes.end()));
    return *node;
}

}  // namespace

TEST_CASE("every layer, activation and head is exported") {
    const TempFolder folder;
    export_with_generated_weights("everything", folder.write("all.cfg", cfg_of_everything()), 1.25);
    // So shallow that neighbouring cells differ, and NMS meets no ties.
    const std::string stem = "[net]\nwidth=64\nheight=32\nchannels=3\n" + conv(8, "stride=4");
    export_with_generated_weights("heads", folder.write("heads.cfg", stem + cfg_of_heads(0)), 2);
}

TEST_CASE("published detectors are exported") {
    if (!have_shared()) return;
    export_case("yolo-fastest", shared_path("models/yolo-fastest-1.1.cfg"),
                shared_path("models/yolo-fastest-1.1.weights"));
    export_with_generated_weights("yolov4-tiny", shared_path("cfgs/upstream/yolov4-tiny.cfg"), 1.25);
    export_with_generated_weights("yolov7-tiny", shared_path("cfgs/upstream/yolov7-tiny.cfg"), 1.4);
}

TEST_CASE_FIXTURE(Small, "the flags choose the inputs and outputs, and the metadata tells of them") {
    using Names = std::vector<std::string>;
    onnx::Document plain = exported({"-size", "96x64"});
    CHECK(plain.inputs.at(0).shape == onnx::Integers{0, 3, 64, 96});
    CHECK(plain.outputs == Names{"boxes", "scores"});
    CHECK(plain.properties["divide_by"] == "255");
    CHECK_FALSE(plain.properties.contains("names"));

    folder.write("small.names", "say \"cheese\"\nk\xc3\xa4se\n");
    onnx::Document whole = exported({"-pixels", "-nms", "-letter_box", "-thresh", "0.5"});
    CHECK(whole.inputs.at(0).name == "pixels");
    CHECK(whole.outputs == Names{"boxes", "scores", "classes", "count"});
    const std::string names = "[\"say \\\"cheese\\\"\",\"k\xc3\xa4se\"]";
    CHECK(whole.properties["names"] == names);
    CHECK((whole.properties["letter_box"] == "1" && whole.properties["thresh"] == "0.5"));

    for (const Arguments& flags :
         {Arguments{"-fp16", "-int8"}, Arguments{"-symmetric"}, Arguments{"-thresh", "0.5"},
          Arguments{"-size", "100"}, Arguments{"-nms", "0.4"}})
        CHECK_MESSAGE(run(flags).status == 2, flags[0]);
    CHECK_CONTAINS(run({"-int8"}).err, "calibrate");
}

TEST_CASE_FIXTURE(Small, "FP16 halves the file, and refuses a weight that it cannot hold") {
    const OnnxOptions half{OnnxForm{OnnxPrecision::fp16}};
    const size_t weights = size_t{9} * (3 * 16 + 16 * 12 + 12 * 7);
    CHECK(export_onnx(model, parameters, half).size() <
          export_onnx(model, parameters).size() - 1.9 * weights);
    parameters[model.layers[1].array(Role::kernel)->offset] = 1e5F;
    CHECK_CONTAINS(error_of([&] { export_onnx(model, parameters, half); }),
                   "100000, which is too large for FP16");
}

TEST_CASE_FIXTURE(Small, "INT8 has the calibration's ranges, and weights within half a step") {
    write_calibration(folder / "small.weights", model, parameters,
                      Calibration{std::vector(model.layers.size(), LayerCalibration{-1, 4.1F})});
    const std::vector<float> kernel = in_file_order(*model.layers[1].array(Role::kernel), parameters);
    for (const bool symmetric : {false, true}) {
        const onnx::Document file =
            exported(symmetric ? Arguments{"-int8", "-symmetric"} : Arguments{"-int8"});
        const auto operand = [&](const onnx::Node& node, size_t which) {
            return file.initializers.at(node.inputs.at(which));
        };
        const onnx::Node& second = convolution_of(file, 1);
        const onnx::Node &input = maker_of(file, second.inputs[0]),
                         &weights = maker_of(file, second.inputs[1]);
        CHECK(operand(input, 1).at(0) == doctest::Approx(symmetric ? 4.1 / 127 : 0.02));
        CHECK(operand(input, 2).at(0) == (symmetric ? 0 : 50));

        const onnx::Array integers = operand(weights, 0), scales = operand(weights, 1);
        REQUIRE((!integers.is_float && integers.count() == kernel.size() && scales.count() == 12));
        double worst = 0;
        for (size_t i = 0; i < kernel.size(); ++i)
            worst = std::max(worst, std::abs(integers.at(i) - kernel[i] / scales.at(i * 12 / kernel.size())));
        CHECK(worst < 0.501);
        if (symmetric) continue;

        // Nothing overflows 16 bits: neither the image, nor two neighbours among the last layer's 12
        // channels.
        CHECK(convolution_of(file, 0).inputs[0] == "images");
        const onnx::Integers last = operand(maker_of(file, convolution_of(file, 2).inputs[1]), 0).integers;
        int64_t largest = 0;
        for (size_t i = 0; i < last.size(); ++i) {
            if (i / 9 % 2 == 0) largest = std::max(largest, std::abs(last[i] + last[i + 9]));
        }
        CHECK((largest > 120 && largest <= 128));
    }
}

// A wrong scale or zero point only clips or coarsens a tensor, which detections hardly show.
TEST_CASE("each INT8 convolution has its own input's range, which a route widens, and a bias to match") {
    const TempFolder folder;
    const std::string cfg = "[net]\nwidth=32\nheight=32\nchannels=3\n" + conv(16, "stride=2") + conv(16) +
                            conv(16) + "[route]\nlayers=1,2\n" + conv(16) + conv(7, "activation=linear") +
                            "[yolo]\nclasses=2\nnum=1\nanchors=5,7\n";
    const Model model = read_model(folder.write("a.cfg", cfg));
    const Parameters parameters =
        read_complete_weights(folder.write("a.weights", generated_weights(model, 1)), model);
    Calibration calibration{std::vector(model.layers.size(), LayerCalibration{-9, 9})};
    calibration.layers[0] = {-1, 4.1F};
    calibration.layers[1] = {-0.5F, 7.2F};
    calibration.layers[2] = {-3, 1};
    calibration.layers[4] = {-0.2F, 2.35F};
    const onnx::Document file = onnx::parse_document(
        export_onnx(model, parameters, {OnnxForm{OnnxPrecision::int8}, {}, &calibration}), "a.onnx");
    const auto operand = [&](const onnx::Node& node, size_t which) {
        return file.initializers.at(node.inputs.at(which));
    };

    struct Expected {
        int layer;
        double scale, zero_point;
    };
    for (const Expected expected :
         {Expected{1, 0.02, 50}, Expected{2, 0.04, 75}, Expected{4, 0.04, 75}, Expected{5, 0.01, 20}}) {
        INFO(expected.layer);
        const onnx::Node& convolution = convolution_of(file, expected.layer);
        const onnx::Node& widening = maker_of(file, convolution.inputs[0]);
        for (const onnx::Node* node : {&widening, &maker_of(file, widening.inputs[0])}) {
            CHECK(operand(*node, 1).at(0) / expected.scale == doctest::Approx(1));
            CHECK(operand(*node, 2).at(0) == expected.zero_point);
        }
        const onnx::Array of_weights = operand(maker_of(file, convolution.inputs[1]), 1);
        const onnx::Node& bias = maker_of(file, convolution.inputs[2]);
        const onnx::Array integers = operand(bias, 0), scales = operand(bias, 1);
        const size_t first = model.layers[expected.layer].array(Role::bias)->offset;
        for (size_t f = 0; f < scales.count(); ++f) {
            CHECK(scales.at(f) / of_weights.at(f) / expected.scale == doctest::Approx(1));
            CHECK(std::abs(integers.at(f) - parameters[first + f] / scales.at(f)) < 1);
        }
    }
}

TEST_CASE("export refuses to write over its inputs, and to export a backbone") {
    const TempFolder folder;
    const std::string weights = generated_weights(read_model(folder.write("a.cfg", cfg_of_everything())), 1);
    folder.write("a.bin", weights);
    folder.write("backbone", weights.substr(0, 20));
    for (const char* output : {"a.cfg", "./a.bin", "other.weights"})
        CHECK(run_darknet({"export", "a.cfg", "a.bin", output}, folder.path()).status == 2);
    CHECK((read_file(folder / "a.bin") == weights));
    CHECK_CONTAINS(run_darknet({"export", "a.cfg", "backbone", "a.onnx"}, folder.path()).err, "A backbone");
    CHECK(!std::filesystem::exists(folder / "a.onnx"));
}

}  // namespace stoker::test
