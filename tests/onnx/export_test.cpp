#include "stoker/model/onnx_export.h"

#include <cstdlib>

#include "cli/darknet.h"
#include "engine/generated_weights.h"
#include "stoker/backend/devices.h"
#include "stoker/base/random.h"
#include "stoker/base/text.h"
#include "stoker/engine/predictor.h"
#include "stoker/model/weights.h"

namespace stoker::test {
namespace {

constexpr int kImages = 2;

std::string conv(int filters, const std::string& keys = "") {
    const char* activation = keys.find("activation") == std::string::npos ? "activation=leaky" : "";
    return fmt::format("[conv]\nfilters={}\n{}\nsize=3\npad=1\n{}\n", filters, keys, activation);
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
    const std::string back = fmt::format("[route]\nlayers={}\n", 31 + 2 * kActivationCount);
    const std::string linear = "activation=linear", anchors = "classes=3\nnum=2\nanchors=5,7,12,9\n";
    cfg += conv(8, linear) + "[yolo]\nmask=1\nscale_x_y=1.2\n" + anchors + back;
    cfg += conv(16, "activation=logistic") + "[yolo]\nnew_coords=1\nscale_x_y=2\n" + anchors + back;
    cfg += conv(24, linear) + "[Gaussian_yolo]\nscale_x_y=1.1\n" + anchors + back;
    cfg += conv(20) + "[attention]\nheads=2\nkey_dim=3\n" + conv(23, linear) +
           "[detect]\nclasses=3\nreg_max=5\n" + back;
    cfg += conv(7, linear) + "[detect]\nclasses=3\nreg_max=1\n" + back;
    cfg += conv(8, linear) + "[detect]\nclasses=3\nbox_coding=centre\nobjectness=1\n" + back;
    cfg += conv(16, linear) + "[region]\nsoftmax=1\n" + anchors + back;
    return cfg + conv(16, linear) + "[region]\n" + anchors;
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

/// Exports as a user does. If STOKER_ONNX_CASES names a folder, the file and our outputs are left there.
void export_case(const std::string& name, const Path& cfg, const Path& weights) {
    INFO(name);
    const TempFolder folder;
    const Outcome outcome =
        run_darknet_ok({"export", to_text(cfg), to_text(weights), "out.onnx"}, folder.path());
    CHECK_CONTAINS(outcome.err, "Wrote out.onnx");
    const Model model = read_model(cfg);
    const Parameters parameters = read_complete_weights(weights, model);
    const std::string file = read_file(folder / "out.onnx");
    CHECK((file == export_onnx(model, parameters)));

    const char* cases = std::getenv("STOKER_ONNX_CASES");
    if (cases == nullptr) return;
    const auto leave = [&](const char* ending, const std::vector<float>& values) {
        write_file(to_path(cases) / (name + ending),
                   {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(float)});
    };
    const Outputs ours = our_outputs(model, parameters);
    write_file(to_path(cases) / (name + ".onnx"), file);
    leave(".images", ours.input);
    leave(".boxes", ours.boxes);
    leave(".scores", ours.scores);
}

void export_with_generated_weights(const std::string& name, const Path& cfg, double gain) {
    const TempFolder folder;
    export_case(name, cfg, folder.write("weights", generated_weights(read_model(cfg), gain)));
}

}  // namespace

TEST_CASE("every layer, activation and head is exported") {
    const TempFolder folder;
    export_with_generated_weights("everything", folder.write("all.cfg", cfg_of_everything()), 1.25);
}

TEST_CASE("published detectors are exported") {
    if (!have_shared()) return;
    export_case("yolo-fastest", shared_path("models/yolo-fastest-1.1.cfg"),
                shared_path("models/yolo-fastest-1.1.weights"));
    export_with_generated_weights("yolov4-tiny", shared_path("cfgs/upstream/yolov4-tiny.cfg"), 1.25);
    export_with_generated_weights("yolov7-tiny", shared_path("cfgs/upstream/yolov7-tiny.cfg"), 1.4);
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
