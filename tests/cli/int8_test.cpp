#include <algorithm>
#include <cmath>

#include "cli/darknet.h"
#include "library/colours.h"
#include "stoker/backend/devices.h"
#include "stoker/base/file_system.h"
#include "stoker/base/random.h"
#include "stoker/base/text.h"
#include "stoker/detect/calibrate.h"
#include "stoker/model/weights.h"
#include "support/relative_error.h"

namespace stoker::test {
namespace {

/// colours.cfg in a folder, with a set of two pictures.
struct ColourProject {
    TempFolder folder;

    ColourProject() {
        for (const std::string ending : {"cfg", "weights", "names"})
            folder.write("net." + ending, read_file(to_path(colours(ending))));
        for (const std::string name : {"a", "b"}) {
            folder.write(name + ".ppm", quarters_file(name == "a" ? 64 : 48, 48));
            folder.write(name + ".txt", "0 0.25 0.25 0.5 0.5\n1 0.75 0.75 0.5 0.5\n");
            folder.write(name + ".list", name + ".ppm\n");
        }
        folder.write("net.data", "classes=2\nnames=net.names\ntrain=a.list\nvalid=b.list\n");
        folder.write("names.data", "classes=2\nnames=net.names\n");
    }

    Outcome run(const std::string& verb, const std::string& data, const Arguments& more = {}) const {
        Arguments arguments{"detector", verb, data, "net.cfg", "net.weights", "-device", "cpu"};
        arguments.insert(arguments.end(), more.begin(), more.end());
        return run_darknet(arguments, folder.path());
    }
    Outcome test_without_set() const { return run("test", "names.data", {"b.ppm", "-quantized"}); }
};

/// A network of many kinds of layers, whose channels differ much in strength, and its calibration.
struct Mixed {
    Model model;
    Parameters parameters;
    Calibration calibration;
    std::vector<float> input;

    explicit Mixed(bool all_leaky) {
        std::string cfg = read_file(source_path("tests/cli/mixed-layers.cfg"));
        for (const std::string_view curve : {"=mish", "=swish", "=logistic"}) {
            if (all_leaky) cfg.replace(cfg.find(curve), curve.size(), "=leaky");
        }
        const TempFolder folder;
        model = read_detector(folder.write("net.cfg", cfg));
        parameters = initial_parameters(model, 1);
        Random random(2);
        for (const Layer& layer : model.layers) {
            const ParameterArray* scales = layer.array(Role::scale);
            for (size_t i = 0; scales != nullptr && i < scales->count; ++i) {
                parameters[scales->offset + i] = std::exp(random.uniform(-1, 1.5F));
                parameters[layer.array(Role::rolling_variance)->offset + i] = 1;
                parameters[layer.array(Role::bias)->offset + i] = random.uniform(-0.2F, 0.2F);
            }
        }
        std::string picture = "P6 96 64 255\n";
        for (size_t i = 0; i < model.input_shape().count(); ++i) {
            const auto byte = static_cast<uint8_t>(random.uniform(0, 255));
            picture += static_cast<char>(byte);
            input.push_back(byte / 255.F);
        }
        folder.write("a.ppm", picture);
        Diagnostics diagnostics;
        const Dataset images =
            Dataset::load(folder.write("list.txt", "a.ppm\n"), {.images_only = true}, diagnostics);
        calibration = calibrate(model, parameters, images, {.tolerance = 1, .threads = 1}).calibration;
    }

    /// Of both heads.
    std::vector<float> outputs(Backend& backend, bool in_int8) const {
        Predictor predictor(backend, model,
                            {.calibration = in_int8 ? std::make_shared<Calibration>(calibration) : nullptr});
        predictor.set_parameters(parameters);
        std::vector<float> all;
        for (const HeadOutput& head : predictor.predict(input))
            all.insert(all.end(), head.image(0), head.image(0) + head.image_size());
        return all;
    }
};

}  // namespace

TEST_CASE("a network in INT8 is near to FP32, whichever layers stay in floating point") {
    const auto cpu = make_cpu_backend({.threads = 2}), reference = make_reference_backend();
    for (const bool all_leaky : {false, true}) {
        Mixed net(all_leaky);
        const std::vector<float> expected = net.outputs(*reference, false);
        const double error = relative_error(net.outputs(*cpu, true), expected);
        CHECK(error > 0.001);
        CHECK(error < 0.05);
        CHECK(relative_error(net.outputs(*cpu, true), net.outputs(*reference, true)) < error / 4);
        for (LayerCalibration& layer : net.calibration.layers) {
            layer.stays_float = true;
            CHECK(relative_error(net.outputs(*cpu, true), expected) < 0.05);
        }
        // What is left are the gains, which must cancel.
        CHECK(relative_error(net.outputs(*cpu, true), expected) < 1e-5);
        CHECK(std::ranges::max(net.calibration.layers[0].gains) > 1.5F);
    }
}

TEST_CASE("values stay in bytes through routes, shortcuts, pools and upsampling") {
    if (!have_shared()) return;
    const Model model = read_detector(shared_file("models/yolo-fastest-1.1.cfg"), {CfgUse::detection});
    const std::vector<LayerQuantization> plan =
        plan_quantization(model, {std::vector(model.layers.size(), LayerCalibration{-1, 3})});
    for (size_t index = 0; index < plan.size(); ++index) {
        const auto is_head = [&](size_t at) {
            return std::ranges::count(model.heads, static_cast<int>(at)) > 0;
        };
        CHECK(plan[index].is_integer == !is_head(index));
        CHECK(plan[index].gives_bytes == !(is_head(index) || is_head(index + 1)));
    }
    CHECK(plan[0].output.scale == doctest::Approx(4.0 / 255));
    CHECK(plan[0].output.zero_point == 64);
}

TEST_CASE("-quantized uses the file of `calibrate`, makes it from a set, or says what to run") {
    const ColourProject project;
    const Path file = project.folder / "net.weights.int8";
    const Outcome without = project.test_without_set();
    CHECK(without.status == 1);
    CHECK_CONTAINS(without.err, "Run `darknet detector calibrate DATA net.cfg net.weights`");

    const Outcome map = project.run("map", "net.data", {"-precision", "int8"});
    CHECK_CONTAINS(map.err, "It is kept in net.weights.int8");
    CHECK_CONTAINS(map.out, "(mAP@0.50) = 1.000000");
    CHECK_CONTAINS(project.test_without_set().out, "blue: ");

    std::string bytes = read_file(file);
    bytes.back() ^= 1;
    write_file(file, bytes);
    CHECK_CONTAINS(project.test_without_set().err, "net.weights.int8: it is damaged");
    write_file(file, "stoker calibration 2\n");
    CHECK_CONTAINS(project.test_without_set().err, "a newer Stoker");

    std::string cfg = read_file(project.folder / "net.cfg");
    project.folder.write("net.cfg",
                         cfg.insert(cfg.find("width="), "input_calibration = 15.497, 12.537, 40\n"));
    const Outcome calibrated = project.run("calibrate", "net.data");
    CHECK_CONTAINS(calibrated.out, "1.0000 in fp32, 1.0000 in INT8");
    CHECK(calibrated.err.find("input_calibration") == std::string::npos);
    CHECK(project.test_without_set().status == 0);
    CHECK_CONTAINS(project.run("calibrate", "net.data", {"-tolerance", "0"}).out,
                   "lose too much, and stay in fp32: 1\n");

    std::string weights = read_file(project.folder / "net.weights");
    weights[weights.size() - 4] ^= 1;
    project.folder.write("net.weights", weights);
    CHECK_CONTAINS(project.test_without_set().err, "is for other weights");
    CHECK_CONTAINS(project.run("map", "net.data", {"-quantized", "-precision", "bf16"}).err, "contradicts");
    CHECK_CONTAINS(project.run("train", "net.data", {"-quantized"}).err, "only for detecting");
}

TEST_CASE("Yolo-Fastest loses at most 0.015 of mAP on other images than it was calibrated on") {
    if (!have_shared()) return;
    const TempFolder folder;
    const Path set = shared_path("datasets/coco-val-sample");
    const std::string all = read_text(set / "valid.txt");
    std::string lists[2];
    for (size_t index = 0; const std::string_view line : split(trim(all), '\n'))
        lists[index++ % 3 == 0 ? 0 : 1] += to_text(set / line) + '\n';
    folder.write("train.txt", lists[0]);
    folder.write("valid.txt", lists[1]);
    folder.write("coco.data",
                 "train=train.txt\nvalid=valid.txt\nnames=" + to_text(set / "coco.names") + '\n');
    folder.write("net.weights", read_file(shared_path("models/yolo-fastest-1.1.weights")));
    const Outcome run =
        run_darknet_ok({"detector", "calibrate", "coco.data", shared_file("models/yolo-fastest-1.1.cfg"),
                        "net.weights", "-tolerance", "1"},
                       folder.path());
    CHECK(number_after(run.out, "images: ") > 0.2);
    CHECK(number_after(run.out, "in INT8 (") > -0.015);
}

}  // namespace stoker::test
