// `detector train` and `selftest` as a user runs them, on the stand-in.

#include "cuda/verbs.h"

#include <nlohmann/json.hpp>

#include "cuda/stand_in/stand_in.h"
#include "stoker/backend/devices.h"
#include "stoker/detect/calibrate.h"
#include "stoker/engine/first_use.h"
#include "stoker/model/weights.h"
#include "stoker/train/memory_fit.h"
#include "support/messages.h"

namespace stoker::test {
namespace {

/// Leaves the card enough memory for four subdivisions, but not for the cfg's two.
void shrink_card(const Project& project) {
    const auto backend = make_cuda_backend(stand_in::kPlain);
    Model model = read_model(project.cfg());
    const size_t need_of_two = fit_to_memory(*backend, model, {DataType::f16});
    // A fiftieth of the card is headroom.
    stand_in::settings().cards[0].memory -= (backend->free_memory() - (need_of_two - 1000)) * 50 / 49;
}

}  // namespace

TEST_CASE("multi-scale training follows the CPU, in fp16 unless told otherwise" * ALSO_ON_A_CARD) {
    const stand_in::Installed machine;
    const Project project(500, true);
    const Printed gpu = project.train({"-stop_at", "22"});
    const std::vector<double> found = losses_of(gpu);
    const std::vector<double> expected =
        losses_of(project.train({"-stop_at", "22", "-device", "cpu", "-precision", "fp32"}));
    REQUIRE(found.size() == 22);
    for (size_t i = 0; i < found.size(); ++i) CHECK(found[i] == doctest::Approx(expected[i]).epsilon(0.02));
    CHECK(found.back() < found.front() / 2);
    CHECK_CONTAINS(gpu.text, "against plain reference code, once");
    CHECK_CONTAINS(gpu.text, "Resizing to 56 x 56");
    if (!stand_in::is_in_use()) return;  // the rest depends on the card
    CHECK_CONTAINS(gpu.text, "Precision: fp16");
    CHECK_CONTAINS(gpu.text, "GPU 97% busy");
}

TEST_CASE("the modern recipe ends with the CPU's weight average and statistics" * ALSO_ON_A_CARD) {
    const stand_in::Installed machine;
    const Project project;
    std::string cfg = read_file(project.cfg());
    cfg.insert(cfg.find('\n', cfg.find("[net]")),
               "\noptimizer=adamw\neps=0.001\nlearning_rate=0.001\nweight_average=0.99\nhead_priors=1");
    for (size_t at = 0; (at = cfg.find("[yolo]\n", at)) != std::string::npos;)
        cfg.insert(at += 7, "loss=dense\niou_loss=ciou\nscale_x_y=2\n");
    write_file(project.cfg(), cfg);
    const auto trained = [&](const char* device) {
        REQUIRE(losses_of(project.train({"-device", device, "-precision", "fp32"})).size() == 16);
        return read_complete_weights(project.path("boxes_final.weights"), read_model(project.cfg()));
    };
    const Parameters found = trained("cuda"), expected = trained("cpu");
    const Parameters last =
        read_complete_weights(project.path("boxes_last.weights"), read_model(project.cfg()));
    double from_average = 0, from_last = 0;
    for (size_t i = 0; i < found.size(); ++i) {
        from_average += std::abs(found[i] - expected[i]);
        from_last += std::abs(found[i] - last[i]);
    }
    CHECK(from_average < from_last / 10);
}

TEST_CASE("a [detect] behind an [attention] follows the CPU in fp16" * ALSO_ON_A_CARD) {
    const stand_in::Installed machine;
    const Project project;
    write_file(
        project.cfg(),
        "[net]\nbatch=4\nsubdivisions=2\nwidth=32\nheight=32\nchannels=3\nmax_batches=5\nlearning_rate=0."
        "001\n"
        "[conv]\nfilters=16\nsize=4\nstride=4\nbatch_normalize=1\nactivation=swish\n[attention]\nkey_dim=4\n"
        "[conv]\nfilters=19\nactivation=linear\n[detect]\nclasses=3\nreg_max=4\nmax=4\n");
    const std::vector<double> found = losses_of(project.train({}));
    const std::vector<double> expected = losses_of(project.train({"-device", "cpu", "-precision", "fp32"}));
    REQUIRE(found.size() == 5);
    for (size_t i = 0; i < found.size(); ++i) CHECK(found[i] == doctest::Approx(expected[i]).epsilon(0.02));
}

TEST_CASE("more iterations, with their checkpoints, add no blocking and no allocation") {
    const Project project;
    const stand_in::Installed machine;
    const auto counts_of = [&](const char* iterations) {
        losses_of(project.train({"-stop_at", iterations}));
        return stand_in::take_counts();
    };
    counts_of("1");  // checks the device and times the plans
    const stand_in::Counts few = counts_of("4"), many = counts_of("12");
    CHECK(many.blocking_syncs == few.blocking_syncs);
    CHECK(many.allocations == few.allocations);
    CHECK(many.convolutions_planned == few.convolutions_planned);
    CHECK(many.timings == 0);
    CHECK(many.drains <= 2);  // for the last step and the last checkpoint
    CHECK(many.graph_launches == few.graph_launches + 8 * 3);
    CHECK(project.has("boxes_last.weights"));

    losses_of(project.train({"-stop_at", "4", "-no_cuda_graph"}));
    CHECK(stand_in::take_counts().graph_launches == 0);
}

TEST_CASE("an overflow in the forward pass costs one update, and the run ends with its mAP") {
    const Project project;
    const stand_in::Installed machine;
    check_before_first_use(*make_cuda_backend(stand_in::kPlain), DataType::f16);
    stand_in::settings().overflowing_replay = stand_in::take_counts().graph_launches + 6;
    const Printed run = project.train({"-map"});
    CHECK(losses_of(run).size() == 16);
    CHECK_CONTAINS(run.text, "1 updates skipped");
    CHECK(run.text.find("nan avg loss") == std::string::npos);
    CHECK_CONTAINS(run.text, "mean_average_precision");
    CHECK(project.has("boxes_final.weights"));
}

TEST_CASE("a batch that does not fit is divided further, or refused with the value that fits") {
    const Project project;
    const stand_in::Installed machine;
    shrink_card(project);
    const Printed refused = project.train({"-strict_memory"});
    CHECK(refused.status == kFault);
    CHECK_CONTAINS(refused.text, "Set subdivisions=4");

    const Printed divided = project.train({"-stop_at", "3"});
    CHECK(losses_of(divided).size() == 3);
    CHECK_CONTAINS(divided.text, "batch 4 in 4 subdivisions");
}

TEST_CASE("the device and the precision are what was asked for, or the run says why not") {
    const Project project;
    const stand_in::Installed machine({.cards = {{"GeForce GTX 1660", 75}}});
    CHECK_CONTAINS(project.train({"-stop_at", "1"}).text, "Precision: fp32");
    CHECK_CONTAINS(project.train({"-precision", "bf16"}).text, "bf16 needs compute capability 8.0");
    stand_in::settings().driver_version = 0;
    CHECK_CONTAINS(project.train({"-stop_at", "1"}).text, "Using the CPU: there is no NVIDIA driver");
    CHECK(project.train({"-device", "cuda"}).status == kFault);
}

TEST_CASE("a GPU that computes wrongly is not trained on") {
    const Project project;
    const stand_in::Installed machine({.distortion = 1.05F});
    const Printed run = project.train({});
    CHECK(run.status == kFault);
    CHECK_CONTAINS(run.text, "fails the check");
    CHECK(run.text.find("avg loss") == std::string::npos);
}

TEST_CASE("INT8 on a GPU says that it runs in fp16, and needs no calibration") {
    const stand_in::Installed machine;
    const Project project;
    const Model model = read_model(project.cfg());
    const Messages messages;
    const Detector detector(model, initial_parameters(model, 1), {.int8 = calibration_for("absent.weights")});
    CHECK_CONTAINS(messages.text(), "On a GPU, -quantized runs in fp16");
}

TEST_CASE("the self-test passes a sound GPU in each type that it has, and fails a broken one") {
    const stand_in::Installed machine({.cards = {{"Tesla T4", 75}}});
    const Printed sound =
        run_verb(run_selftest, {"-device", "cuda", "-quick", "-json", "-fast_paths", "off"});
    CHECK_MESSAGE(sound.status == kDone, sound.text);
    const auto report = nlohmann::json::parse(sound.text.substr(sound.text.find('{')));
    CHECK(report.at("passed") == true);
    CHECK(report.at("results").at(1).at("precision") == "fp16");
    CHECK(sound.text.find("bf16") == std::string::npos);

    stand_in::settings().distortion = 1.05F;
    const Printed broken = run_verb(run_selftest, {"-quick", "-precision", "fp32", "-fast_paths", "off"});
    CHECK(broken.status == kFault);
    CHECK_CONTAINS(broken.text, "FAILED in fp32: convolution");
    CHECK_CONTAINS(broken.text, "FAILED in fp32: training");
}

}  // namespace stoker::test
