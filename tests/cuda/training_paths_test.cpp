#include "engine/training_paths.h"

#include <cmath>

#include "cuda/stand_in/stand_in.h"
#include "stoker/backend/devices.h"
#include "stoker/engine/replica.h"
#include "stoker/model/weights.h"
#include "support/messages.h"
#include "support/relative_error.h"

namespace stoker::test {
namespace {

using stand_in::Schedule;

/// It has a use for each path: a split and joined stage, two shortcuts, a shared kernel and 7 filters.
Model staged_model() {
    const std::string norm = "batch_normalize=1\n pad=1\n activation=swish\n";
    const std::string cfg =
        "[net]\n batch=2\n width=16\n height=16\n channels=3\n max_batches=10\n"
        "[convolutional]\n filters=16\n size=3\n stride=2\n" +
        norm +
        "[route]\n layers=-1\n groups=2\n group_id=1\n"
        "[convolutional]\n filters=8\n size=3\n" +
        norm + "[convolutional]\n filters=8\n size=1\n" + norm +
        "[shortcut]\n from=-2\n"
        "[convolutional]\n filters=8\n size=1\n share_index=3\n" +
        norm +
        "[shortcut]\n from=-2\n"
        "[route]\n layers=0,-1\n"
        "[convolutional]\n filters=7\n size=1\n activation=linear\n"
        "[yolo]\n classes=2\n num=1\n anchors=6,6\n mask=0\n ignore_thresh=1\n";
    Diagnostics diagnostics;
    Model model = parse_model(cfg, "staged", diagnostics);
    diagnostics.report();
    return model;
}

/// How far three steps move each parameter. The last two replay graphs.
std::vector<float> movement(Backend& backend, const Model& model, DataType type) {
    const size_t bytes = 2 * model.input_shape().count();
    const Buffer pixels = backend.allocate_pinned(bytes),
                 counts = backend.allocate_pinned(2 * sizeof(int32_t));
    const Buffer truths = backend.allocate_pinned(2 * sizeof(Truth) * model.net.augment.max_boxes);
    for (size_t i = 0; i < bytes; ++i) pixels.data<uint8_t>()[i] = static_cast<uint8_t>(i * i / 7);
    for (size_t image = 0; image < 2; ++image) {
        counts.data<int32_t>()[image] = 1;
        truths.data<Truth>()[image * model.net.augment.max_boxes] = {{0.4F, 0.6F, 0.3F, 0.4F}, 1};
    }
    const Parameters start = initial_parameters(model, 5);
    Replica replica(backend, model, start, {type});
    for (int step = 1; step <= 3; ++step) {
        replica.submit({16,
                        16,
                        pixels.data<uint8_t>(),
                        truths.data<Truth>(),
                        counts.data<int32_t>(),
                        {.iteration = step, .learning_rate = 1e-4F}});
        replica.collect();
    }
    std::vector<float> moved = replica.snapshot().parameters;
    moved.resize(model.trainable_count);
    for (size_t i = 0; i < moved.size(); ++i) moved[i] -= start[i];
    return moved;
}

}  // namespace

TEST_CASE("with all fast paths, training follows the reference whenever the second stream runs" *
          ALSO_ON_A_CARD) {
    const Model model = staged_model();
    const std::vector<float> expected = movement(*make_reference_backend(), model, DataType::f32);
    const stand_in::Installed machine;
    const auto backend = make_cuda_backend({.fast_paths = FastPathUse::on});
    CHECK(choose_training_paths(*backend, model, DataType::f16).number() == TrainingPaths::all().number());
    const std::string program = Replica::describe_program(*backend, model, DataType::f16);
    CHECK(program.find("sum:") == std::string::npos);
    const std::vector<float> first = movement(*backend, model, DataType::f16);
    CHECK(relative_error(first, expected) < 0.01);
    stand_in::settings().schedule = Schedule::eager;
    CHECK(movement(*backend, model, DataType::f16) == first);
}

TEST_CASE("a path is taken only if it agrees and wins, and its contest is held once") {
    const stand_in::Installed machine;
    const Messages messages;
    int held = 0;
    const auto takes = [&](FastPathUse use, const char* name, const Contest& outcome) {
        const auto backend = make_cuda_backend({.fast_paths = use, .verbose = true});
        return backend->fast_paths()->takes(name, [&] {
            ++held;
            return outcome;
        });
    };
    for (int run = 0; run < 2; ++run) {
        CHECK(takes(FastPathUse::automatic, "quick", {"", 2e-3, 1e-3}));
        CHECK_FALSE(takes(FastPathUse::automatic, "slow", {"", 1e-3, 2e-3}));
        CHECK(takes(FastPathUse::on, "slow", {}));
        CHECK_FALSE(takes(FastPathUse::on, "wrong", {"it is off", 2e-3, 1e-3}));
    }
    CHECK(held == 3);
    CHECK_CONTAINS(messages.text(), "Fast path quick: taken, 1.0000 ms against 2.0000 ms");
    CHECK_CONTAINS(messages.text(), "Fast path wrong: not taken, as it is off");
    CHECK(make_cuda_backend({.fast_paths = FastPathUse::off})->fast_paths() == nullptr);
}

TEST_CASE("a contest that runs out of memory is held again in the next run") {
    const stand_in::Installed machine;
    const auto takes = [](size_t bytes) {
        const auto backend = make_cuda_backend();
        return backend->fast_paths()->takes("hungry", [&] {
            const Buffer memory = backend->allocate(bytes);
            return Contest{"", 2e-3, 1e-3};
        });
    };
    CHECK_FALSE(takes(size_t{1} << 40));
    CHECK(takes(256));
}

TEST_CASE("ignored strides and a faulty replay lose the paths that they spoil, and no others") {
    const stand_in::Installed machine({.ignores_strides = true, .overflowing_replay = 1});
    const auto backend = make_cuda_backend({.fast_paths = FastPathUse::on});
    const TrainingPaths paths = choose_training_paths(*backend, staged_model(), DataType::f16);
    CHECK_FALSE(paths.has(TrainingPath::input_of_4));  // the first to be tried
    CHECK_FALSE(paths.has(TrainingPath::slices));
    CHECK_FALSE(paths.has(TrainingPath::deltas_in_place));
    CHECK(paths.has(TrainingPath::padded_filters));
    CHECK(paths.has(TrainingPath::second_stream));
}

}  // namespace stoker::test
