#include <algorithm>
#include <cmath>

#include "stoker/model/detect_layer.h"
#include "stoker/model/weights.h"
#include "train/tiny_project.h"

namespace stoker::test {
namespace {

constexpr const char* kCentres = "box_coding=centre\nobjectness=1";

/// Two scales. The fine one is fed by layers 2 and 4 through a route, and the coarse one by layer 10.
Model set_detect_cfg(const TinyProject& project, const std::string& net_keys, const std::string& head_keys,
                     int box_channels, int score_channels) {
    const auto conv = [](int stride) {
        return fmt::format(
            "[conv]\nfilters=16\nsize=3\nstride={}\npad=1\nbatch_normalize=1\nactivation=swish\n", stride);
    };
    const auto last = [](int filters) {
        return fmt::format("[conv]\nfilters={}\nsize=3\npad=1\nactivation=linear\n", filters);
    };
    const std::string head = fmt::format("[detect]\nclasses=1\n{}\n[route]\nlayers=1\n", head_keys);
    write_file(
        project.path() / "net.v2.cfg",
        fmt::format(
            "[net]\n{}\nbatch=4\nwidth=32\nheight=32\nchannels=3\noptimizer=adamw\nlearning_rate=0.005\n"
            "policy=sgdr\nweight_average=0.9\nmax_batches=160\n",
            net_keys) +
            conv(2) + conv(2) + last(box_channels) + "[route]\nlayers=1\n" + last(score_channels) +
            "[route]\nlayers=2,4\n" + head + conv(2) + "[attention]\nheads=2\nkey_dim=1\n" +
            last(box_channels + score_channels) + head.substr(0, head.find("[route]")));
    return read_model(project.path() / "net.v2.cfg");
}

}  // namespace

TEST_CASE("each kind of [detect] learns to find the squares, also on two replicas") {
    const TinyProject project;
    const auto score = [&](const char* keys, int box_channels, int score_channels, Arguments flags) {
        set_detect_cfg(project, "", keys, box_channels, score_channels);
        project.remove_checkpoints();
        flags.emplace_back("-map");
        const std::string out = project.train_ok(flags).out;
        return number_after(out.substr(out.rfind("(mAP@0.50)")), "= ");
    };
    CHECK(score("reg_max=6", 24, 1, {"-replicas", "2"}) > 0.9);
    CHECK(score(kCentres, 4, 2, {}) > 0.9);
}

TEST_CASE("a [detect] starts at its priors, through a route too") {
    const TinyProject project;
    const Model model = set_detect_cfg(project, "max_batches=1\nlearning_rate=0", kCentres, 4, 2);
    project.train_ok();
    const Parameters start = read_complete_weights(project.path() / "out/net_final.weights", model);
    const auto bias = [&](int layer, int filter) {
        return start[model.layers[layer].array(Role::bias)->offset + filter];
    };
    // Each picture has one square, of 3 of the 8 x 8 cells a side.
    CHECK(bias(2, kBoxX) == doctest::Approx(0.5).epsilon(0.001));
    CHECK(std::exp(bias(2, kBoxW)) == doctest::Approx(3).epsilon(0.001));
    CHECK(logistic(bias(4, 0)) == doctest::Approx(13.0 / 12 / 64).epsilon(0.001).scale(0));
    CHECK(logistic(bias(10, kObjectness)) < 0.1F);

    std::string cfg = read_file(project.path() / "net.v2.cfg");
    write_file(project.path() / "net.v2.cfg", cfg.insert(cfg.rfind("[detect]"), "[maxpool]\n"));
    project.remove_checkpoints();
    CHECK_CONTAINS(project.train_ok().err,
                   "6 of the 6 channels of this [detect] cannot start at their priors");
    CHECK(project.train_ok({"-resume"}).err.find("priors") == std::string::npos);
}

TEST_CASE("a [detect] decodes as YOLOv8 and YOLOX do, and keeps the scores above the threshold") {
    const HeadGrid grid{2, 1, 32, 16};
    const auto check_box = [](const Box& box, const Box& pixels) {
        CHECK(32 * box.x == doctest::Approx(pixels.x));
        CHECK(16 * box.y == doctest::Approx(pixels.y));
        CHECK(32 * box.w == doctest::Approx(pixels.w));
        CHECK(16 * box.h == doctest::Approx(pixels.h));
    };
    const float three = std::log(3.F);  // the logit of 3/4
    DetectLayer layer;
    std::vector<Candidate> found;

    // The second cell's sides are 1/2, 3/4, 1/4 and 1 cell from its centre.
    layer.head = {.classes = 2, .reg_max = 2};
    const float bins[] = {0, 0, 0, 0, 0, 0, 0, 0, -1, -1, 7, 7, 0, three, three, 0, -50, 50, 0, three};
    layer.decode(grid, bins, 0.4999F, found);
    REQUIRE(found.size() == 2);
    check_box(found[1].box, {22, 10, 12, 28});
    CHECK(found[1].class_id == 1);
    CHECK(found[1].score == doctest::Approx(0.75));
    layer.decode(grid, bins, 0.5F, found);
    CHECK(found.size() == 3);

    layer.head = {2, 1, BoxCoding::centre, true};
    const float centres[] = {0, 0, 0, 0, 0, three, three, 0.25F, -0.5F, three, 0, three, 0, three};
    found.clear();
    layer.propose(grid, centres, 0.4F, found);
    REQUIRE(found.size() == 1);
    check_box(found[0].box, {20, -8, 48, 16});
    CHECK(found[0].score == doctest::Approx(0.5625));
}

}  // namespace stoker::test
