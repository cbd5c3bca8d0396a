// `detector train` and `selftest` as a user runs them, on the stand-in.

#include "cuda/verbs.h"

#include <cmath>

#include "cuda/stand_in/stand_in.h"
#include "stoker/backend/devices.h"
#include "stoker/base/text.h"
#include "stoker/engine/first_use.h"
#include "stoker/engine/trial.h"
#include "stoker/image/codec.h"
#include "stoker/image/draw.h"
#include "stoker/train/memory_fit.h"

namespace stoker::test {
namespace {

using Words = std::vector<std::string>;

/// Eight pictures of a box, and the trial's network.
class Project {
public:
    explicit Project(bool multi_scale = false) {
        std::string list;
        for (int i = 0; i < 8; ++i) {
            Image image({64, 64}, 3);
            fill_rectangle(image.mutable_view(), {0, 0, 64, 64}, {40, 50, 60});
            fill_rectangle(image.mutable_view(), {4 * i, 32 - 4 * i, 24, 24}, class_colour(i % 3));
            const Path picture = folder_ / fmt::format("{}.jpg", i);
            save_image(image.view(), picture);
            folder_.write(fmt::format("{}.txt", i), fmt::format("{} {} {} 0.375 0.375\n", i % 3,
                                                                (4 * i + 12) / 64., (44 - 4 * i) / 64.));
            list += to_text(picture) + '\n';
        }
        data_ = folder_.write(
            "boxes.data",
            fmt::format("classes=3\ntrain={0}\nvalid={0}\nnames={1}\nbackup={2}\nsavelast=4\n",
                        to_text(folder_.write("list.txt", list)),
                        to_text(folder_.write("names.txt", "a\nb\nc\n")), to_text(folder_.path())));
        std::string cfg(trial_cfg());
        cfg.insert(cfg.find("[convolutional]"), "learning_rate=0.00005\nresize_step=8\n");
        cfg.replace(cfg.find("max_batches=100"), 15, multi_scale ? "max_batches=500" : "max_batches=16");
        cfg_ = folder_.write("boxes.cfg", cfg + (multi_scale ? "random=1\n" : ""));
    }

    Printed train(Words words) const {
        words.insert(words.begin(), {to_text(data_), to_text(cfg_), "-seed", "3", "-threads", "1"});
        return run_verb(run_train, words);
    }

    /// Leaves the card enough memory for four subdivisions, but not for the cfg's two.
    void shrink_card() const {
        const auto backend = make_cuda_backend();
        Model model = read_model(cfg_);
        const size_t need_of_two = fit_to_memory(*backend, model, {DataType::f16});
        // A fiftieth of the card is headroom.
        stand_in::settings().cards[0].memory -= (backend->free_memory() - (need_of_two - 1000)) * 50 / 49;
    }

    bool has(std::string_view file) const { return exists(folder_ / file); }

private:
    TempFolder folder_;
    Path data_, cfg_;
};

std::vector<double> losses_of(const Printed& run) {
    REQUIRE_MESSAGE(run.status == kDone, run.text);
    std::vector<double> losses;
    for (const std::string_view line : split(run.text, '\n')) {
        if (line.find(" avg loss") != std::string_view::npos)
            losses.push_back(parse_number_prefix(line.substr(line.find(": ") + 2)).value);
    }
    return losses;
}

}  // namespace

TEST_CASE("multi-scale training follows the CPU, in fp16 unless told otherwise") {
    if (!have_shared()) return;
    const Project project(true);
    const stand_in::Installed machine;
    const Printed gpu = project.train({"-stop_at", "22"});
    const std::vector<double> found = losses_of(gpu);
    const std::vector<double> expected =
        losses_of(project.train({"-stop_at", "22", "-device", "cpu", "-precision", "fp32"}));
    REQUIRE(found.size() == 22);
    for (size_t i = 0; i < found.size(); ++i) CHECK(found[i] == doctest::Approx(expected[i]).epsilon(0.02));
    CHECK(found.back() < found.front() / 2);
    CHECK_CONTAINS(gpu.text, "against plain reference code, once");
    CHECK_CONTAINS(gpu.text, "Precision: fp16");
    CHECK_CONTAINS(gpu.text, "Resizing to 56 x 56");
    CHECK_CONTAINS(gpu.text, "GPU 97% busy");
}

TEST_CASE("more iterations, with their checkpoints, add no blocking and no allocation") {
    if (!have_shared()) return;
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
    if (!have_shared()) return;
    const Project project;
    const stand_in::Installed machine;
    check_before_first_use(*make_cuda_backend(), DataType::f16);
    stand_in::settings().overflowing_replay = stand_in::take_counts().graph_launches + 6;
    const Printed run = project.train({"-map"});
    CHECK(losses_of(run).size() == 16);
    CHECK_CONTAINS(run.text, "1 updates skipped");
    CHECK(run.text.find("nan avg loss") == std::string::npos);
    CHECK_CONTAINS(run.text, "mean_average_precision");
    CHECK(project.has("boxes_final.weights"));
}

TEST_CASE("a batch that does not fit is divided further, or refused with the value that fits") {
    if (!have_shared()) return;
    const Project project;
    const stand_in::Installed machine;
    project.shrink_card();
    const Printed refused = project.train({"-strict_memory"});
    CHECK(refused.status == kFault);
    CHECK_CONTAINS(refused.text, "Set subdivisions=4");

    const Printed divided = project.train({"-stop_at", "3"});
    CHECK(losses_of(divided).size() == 3);
    CHECK_CONTAINS(divided.text, "batch 4 in 4 subdivisions");
}

TEST_CASE("the device and the precision are what was asked for, or the run says why not") {
    if (!have_shared()) return;
    const Project project;
    const stand_in::Installed machine({.cards = {{"GeForce GTX 1660", 75}}});
    CHECK_CONTAINS(project.train({"-stop_at", "1"}).text, "Precision: fp32");
    CHECK_CONTAINS(project.train({"-precision", "bf16"}).text, "bf16 needs compute capability 8.0");
    stand_in::settings().driver_version = 0;
    CHECK_CONTAINS(project.train({"-stop_at", "1"}).text, "Using the CPU: there is no NVIDIA driver");
    CHECK(project.train({"-device", "cuda"}).status == kFault);
}

TEST_CASE("a GPU that computes wrongly is not trained on") {
    if (!have_shared()) return;
    const Project project;
    const stand_in::Installed machine({.distortion = 1.05F});
    const Printed run = project.train({});
    CHECK(run.status == kFault);
    CHECK_CONTAINS(run.text, "fails the check");
    CHECK(run.text.find("avg loss") == std::string::npos);
}

TEST_CASE("the self-test passes a sound GPU in each type that it has, and fails a broken one") {
    if (!have_shared()) return;
    const stand_in::Installed machine({.cards = {{"Tesla T4", 75}}});
    const Printed sound = run_verb(run_selftest, {"-device", "cuda", "-quick", "-json"});
    CHECK_MESSAGE(sound.status == kDone, sound.text);
    CHECK_CONTAINS(sound.text, R"("passed": true)");
    CHECK_CONTAINS(sound.text, R"({"precision": "fp16", "checks": )");
    CHECK(sound.text.find("bf16") == std::string::npos);

    stand_in::settings().distortion = 1.05F;
    const Printed broken = run_verb(run_selftest, {"-quick", "-precision", "fp32"});
    CHECK(broken.status == kFault);
    CHECK_CONTAINS(broken.text, "FAILED in fp32: convolution");
    CHECK_CONTAINS(broken.text, "FAILED in fp32: training");
}

}  // namespace stoker::test
