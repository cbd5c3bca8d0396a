#include <algorithm>
#include <cmath>

#include "stoker/model/weights.h"
#include "train/tiny_project.h"

namespace stoker::test {
namespace {

Model model_of(const TinyProject& project) {
    return read_model(project.path() / "net.v2.cfg");
}

Parameters saved(const TinyProject& project, const std::string& suffix) {
    return read_complete_weights(project.path() / ("out/net_" + suffix + ".weights"), model_of(project));
}

/// Writes given.weights, whose rolling statistics are usable.
Parameters give_weights(const TinyProject& project) {
    const Model model = model_of(project);
    Parameters given = initial_parameters(model, 2);
    std::fill_n(&given[model.layers[0].array(Role::rolling_variance)->offset], 32, 0.5F);
    write_weights(project.path() / "given.weights", model, given, 0);
    return given;
}

}  // namespace

TEST_CASE("a modern run that is stopped and resumed ends with the very weights of one that was not") {
    const TinyProject project(kModernNet, kModernHead);
    for (const char* replicas : {"1", "2"}) {
        project.train_ok({"-replicas", replicas, "-map"});
        const uint32_t expected = project.checksum("final");
        CHECK(project.checksum("best") == expected);
        CHECK(project.checksum("last") != expected);
        project.remove_checkpoints();
        project.train_ok({"-replicas", replicas, "-stop_at", "7"});
        project.train_ok({"-replicas", replicas, "-resume"});
        CHECK(project.checksum("final") == expected);
        project.remove_checkpoints();
    }
}

TEST_CASE("what is saved is the weighted mean of the weights after each step") {
    const TinyProject project("max_batches=12");
    project.train_ok({"-save_weights", "1"});
    Parameters expected(model_of(project).trainable_count);
    for (int t = 1; t <= 12; ++t) {
        const Parameters weights = saved(project, std::to_string(t));
        const float share = std::max(10.F / (9 + t), 0.55F);
        for (size_t i = 0; i < expected.size(); ++i) expected[i] = std::lerp(expected[i], weights[i], share);
    }
    project.remove_checkpoints();
    project.set_cfg("max_batches=12\nweight_average=0.45");
    project.train_ok();
    const Parameters average = saved(project, "final"), last = saved(project, "last");
    float from_average = 0, from_last = 0;
    for (size_t i = 0; i < expected.size(); ++i) {
        from_average = std::max(from_average, std::abs(average[i] - expected[i]));
        from_last = std::max(from_last, std::abs(last[i] - expected[i]));
    }
    CHECK(from_average < 1e-5F);
    CHECK(from_last > 1e-4F);
}

TEST_CASE("with a weight average the batch-norm statistics are whole after one step") {
    const TinyProject project("max_batches=1");
    const auto variance = [&] {
        project.train_ok();
        return saved(project, "final")[model_of(project).layers[0].array(Role::rolling_variance)->offset];
    };
    const float hundredth = variance();
    project.set_cfg("max_batches=1\nweight_average=0.99");
    CHECK(variance() / hundredth == doctest::Approx(100));
}

TEST_CASE("AdamW's first step moves each weight by the rate, after its decay") {
    const TinyProject project("max_batches=1\noptimizer=adamw\nadamw_decay=10\neps=1e-20");
    project.train_ok();
    const Model model = model_of(project);
    const Parameters before = initial_parameters(model, 1), after = saved(project, "final");
    const ParameterArray& kernel = *model.layers[0].array(Role::kernel);
    for (size_t i = kernel.offset; i < kernel.offset + kernel.count; ++i)
        CHECK(std::abs(after[i] - 0.98F * before[i]) / 0.002F == doctest::Approx(1).epsilon(1e-3));
    CHECK(std::abs(after[model.layers[0].array(Role::scale)->offset] - 1) / 0.002F ==
          doctest::Approx(1).epsilon(1e-3));
}

TEST_CASE(
    "a backbone stays as it is in the frozen start, and then takes AdamW's first step at its own rate") {
    const TinyProject project(
        "max_batches=6\noptimizer=adamw\nadamw_decay=10\neps=1e-20\nbackbone=1\nbackbone_rate=0.25\nfrozen_"
        "start=0.5");
    const Parameters given = give_weights(project);
    project.train_ok({"given.weights", "-save_weights", "1"});
    const Model model = model_of(project);
    const Parameters frozen = saved(project, "3"), thawed = saved(project, "4");
    for (const ParameterArray& array : model.layers[0].parameters)
        CHECK(std::equal(&given[array.offset], &given[array.offset] + array.count, &frozen[array.offset]));
    const size_t later = model.layers[1].array(Role::kernel)->offset;
    CHECK(frozen[later] != given[later]);

    const ParameterArray& kernel = *model.layers[0].array(Role::kernel);
    for (size_t i = kernel.offset; i < kernel.offset + kernel.count; ++i)
        CHECK(std::abs(thawed[i] - 0.995F * given[i]) / 0.0005F == doctest::Approx(1).epsilon(1e-3));
}

TEST_CASE("a weight average keeps most of a backbone's rolling statistics in the first step") {
    const TinyProject project("max_batches=1\nweight_average=0.99");
    give_weights(project);
    const auto variance = [&] {
        project.train_ok({"given.weights"});
        return saved(project, "final")[model_of(project).layers[0].array(Role::rolling_variance)->offset];
    };
    const float of_batch = variance();
    project.set_cfg("max_batches=1\nweight_average=0.99\nbackbone=1");
    CHECK(variance() == doctest::Approx(0.9 * 0.5 + 0.1 * of_batch));
}

TEST_CASE("a fine-tuning run resumes exactly, before its thaw and after it") {
    const TinyProject project(
        fmt::format("width=64\nheight=64\nfrozen_layers=1\nbackbone=2\nfrozen_start=0.4\nburn_in=5\n"
                    "size_start=0.5\nscale_jitter=0.5\nrotate=10\nmax_batches=16\n{}",
                    kModernNet),
        kModernHead);
    give_weights(project);
    for (const char* replicas : {"1", "3"}) {
        const uint32_t expected =
            undisturbed(project, {"given.weights", "-replicas", replicas, "-sync_every", "1"});
        for (const char* stop : {"3", "12", "100"})
            project.train_ok(
                {"given.weights", "-replicas", replicas, "-sync_every", "1", "-resume", "-stop_at", stop});
        CHECK(project.checksum("final") == expected);
        project.remove_checkpoints();
    }
}

TEST_CASE("the keys of fine-tuning must leave something to train, and know their backbone") {
    CHECK_CONTAINS(TinyProject("frozen_layers=5").train().err,
                   "net.v2.cfg:2: frozen_layers=5 leaves nothing");
    CHECK_CONTAINS(TinyProject("frozen_start=0.1").train().err, "needs a line backbone=");
}

TEST_CASE("a head starts at the share of its slots that hold an object, unless weights are given for it") {
    const TinyProject project("max_batches=1\nlearning_rate=0\nhead_priors=1");
    const size_t objectness = model_of(project).layers[4].array(Role::bias)->offset + kObjectness;
    project.train_ok();
    CHECK(logistic(saved(project, "final")[objectness]) == doctest::Approx(1.0 / 16).epsilon(0.01));

    const Model model = model_of(project);
    write_weights(project.path() / "given.weights", model, initial_parameters(model, 2), 0);
    project.train_ok({"given.weights"});
    CHECK(saved(project, "final")[objectness] == 0);
}

TEST_CASE("the dense loss refuses the keys that it cannot honour") {
    for (const char* keys : {"loss=dense", "loss=dense\niou_loss=ciou\nnew_coords=1"}) {
        const Outcome run = TinyProject("", keys).train();
        CHECK(run.status == 1);
        CHECK_CONTAINS(run.err, "loss=dense needs");
    }
}

}  // namespace stoker::test
