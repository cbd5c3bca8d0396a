#include "project/cfg_editor.h"
#include "project/custom_cfg.h"
#include "project/pictures.h"
#include "stoker/base/text.h"
#include "stoker/model/weights.h"

namespace stoker::test {
namespace {

/// An epoch is 50 iterations.
const CfgPlan pretrained{.samples = 400, .backbone = 4};

struct Fitter {
    TempFolder work;
    std::string photo = to_text(write_picture(work, "photo.ppm"));
    std::vector<Truth> truths{{{0.5F, 0.5F, 0.3F, 0.3F}, 0}, {{0.2F, 0.2F, 0.1F, 0.2F}, 1}};

    /// The project's cfg, as the next project would take it.
    Template fit(const Template& model, int epochs, const CfgPlan& plan = pretrained) const {
        const std::vector<LabelledImage> images(4, {.file = photo, .truths = truths});
        const ProjectOptions options{
            .batch = 8, .iterations = epochs * static_cast<int>(plan.samples) / 8, .modern = true};
        return {.name = "made", .file = "made.cfg", .text = customise(model, images, 2, plan, options).text};
    }

    NetSettings net(const Template& model, int epochs, const CfgPlan& plan = pretrained) const {
        return read_detector(work.write("made.cfg", fit(model, epochs, plan).text)).net;
    }
};

Template with_key(Template model, std::string_view key, std::string_view value) {
    CfgEditor editor(model.text);
    editor.set(0, key, value);
    model.text = editor.text();
    return model;
}

}  // namespace

TEST_CASE("only a pretrained run of many epochs is regularized") {
    const Fitter fitter;
    for (const char* name : {"stoker-n", "nano"}) {
        const Template model = Template::find(name);
        const NetSettings net = fitter.net(model, 100);
        CHECK((net.augment.mixup && net.augment.mosaic_share > 0 && net.augment.rotate == 10));
        // 15 epochs at the full rate shrink a kernel by a factor of e.
        CHECK(15 * 50 * net.schedule.learning_rate * net.optimizer.decay == doctest::Approx(1).epsilon(0.02));
        CHECK_FALSE(fitter.net(model, 40).augment.mixup);
        CHECK_FALSE(fitter.net(model, 100, {.samples = 40, .backbone = 4}).augment.mixup);
        CHECK_FALSE(fitter.net(model, 100, {.samples = 400, .is_from_scratch = true}).augment.mixup);
        CHECK_FALSE(fitter.net(model, 100, {.samples = 400, .tile_scale = 1, .backbone = 4}).augment.mixup);
    }
}

TEST_CASE("regularization leaves a user's recipe, turns and blends alone") {
    const Fitter fitter;
    Template own = Template::find("stoker-n");
    own.shipped = false;
    CHECK_FALSE(fitter.net(own, 100).augment.mixup);

    const Template nano = Template::find("nano");
    CHECK(fitter.net(with_key(nano, "rotate", "180"), 100).augment.rotate == 180);
    CHECK(fitter.net(with_key(nano, "rotate", "0"), 100).augment.rotate == 0);
    CHECK_FALSE(fitter.net(with_key(nano, "mixup", "0"), 100).augment.mixup);
}

TEST_CASE("a project that starts from a regularized one is decided anew") {
    const Fitter fitter;
    for (const char* name : {"stoker-n", "nano"}) {
        const Template model = Template::find(name), earlier = fitter.fit(model, 100);
        const NetSettings brief = fitter.net(earlier, 40), fresh = fitter.net(model, 40);
        CHECK((!brief.augment.mixup && brief.augment.rotate == 0));
        CHECK(brief.augment.hue == fresh.augment.hue);
        CHECK(brief.augment.scale_jitter == fresh.augment.scale_jitter);
        CHECK(brief.optimizer.decay == fresh.optimizer.decay);
        CHECK(fitter.fit(earlier, 40).text.find("overfitting") == std::string::npos);

        const CfgPlan larger{.samples = 1600, .backbone = 4};
        const NetSettings again = fitter.net(earlier, 100, larger);
        CHECK(again.augment.mixup);
        CHECK(again.optimizer.decay == fitter.net(model, 100, larger).optimizer.decay);
        CHECK(fitter.net(with_key(earlier, "rotate", "180"), 40).augment.rotate == 180);
    }
}

TEST_CASE("a shipped model on another backbone is regularized too") {
    const TempFolder work;
    const Model backbone =
        read_model(work.write("other.cfg",
                              "[net]\nwidth=64\nheight=64\nchannels=3\n[conv]\nfilters=5\nstride=8\n"
                              "[conv]\nfilters=6\nstride=2\n[conv]\nfilters=7\nstride=2\n"));
    write_weights(work / "other.weights", backbone, initial_parameters(backbone, 5), 100);
    const Project project = make_project({.source = write_labelled_pictures(work, "set", 10),
                                          .folder = work / "p",
                                          .pretrained = to_text(work / "other.weights"),
                                          .batch = 8,
                                          .iterations = 3000,
                                          .modern = true});
    CHECK(read_detector(work / "p" / project.cfg_file).net.augment.mixup);
}

}  // namespace stoker::test
