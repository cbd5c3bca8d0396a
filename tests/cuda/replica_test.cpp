#include <algorithm>
#include <cmath>

#include "cuda/stand_in/stand_in.h"
#include "stoker/backend/devices.h"
#include "stoker/engine/trial.h"
#include "stoker/train/memory_fit.h"

namespace stoker::test {
namespace {

using stand_in::Schedule;

Trial reference_trial(std::span<const int> sizes, const TrialHook& hook = {}) {
    return run_trial(*make_reference_backend(), DataType::f32, sizes, hook);
}

TrialHook stretch_a_truth(int iteration, float width) {
    return [=](StepInput& input, std::span<Truth> truths) {
        if (input.values.iteration == iteration) truths[0].box.w = width;
    };
}

}  // namespace

TEST_CASE("training follows the CPU in each type, through changes of size" * ALSO_ON_A_CARD) {
    const std::vector<int> sizes = {32, 32, 32, 24, 24, 40, 40, 32, 32, 24, 24, 32, 32, 32, 32, 32};
    const Trial expected = reference_trial(sizes);
    REQUIRE(expected.steps.back().loss < 0.7 * expected.steps.front().loss);
    const stand_in::Installed machine;
    const auto backend = make_cuda_backend(stand_in::is_in_use() ? stand_in::kPlain : CudaOptions());
    for (const DataType type : {DataType::f32, DataType::f16, DataType::bf16}) {
        if (!stand_in::is_in_use() && !backend->why_not(type).empty()) continue;
        INFO(std::string(name_of(type)));
        const Trial found = run_trial(*backend, type, sizes);
        CHECK(compare_trials(found, expected, type) == "");
        CHECK(found.steps.back().loss_scale.skipped_updates == 0);
    }
}

TEST_CASE("the result does not depend on when work runs, or on graphs" * ALSO_ON_A_CARD) {
    const std::vector<int> sizes = {32, 32, 24, 32, 32, 32};
    const stand_in::Installed machine({.schedule = Schedule::eager});
    const Trial expected = run_trial(
        *make_cuda_backend({.use_graphs = false, .fast_paths = FastPathUse::off}), DataType::f16, sizes);
    REQUIRE(std::isfinite(expected.steps.back().loss));
    for (const Schedule schedule : {Schedule::late, Schedule::uploads_early, Schedule::eager}) {
        stand_in::settings().schedule = schedule;
        const Trial found = run_trial(*make_cuda_backend(stand_in::kPlain), DataType::f16, sizes);
        CHECK(found.end == expected.end);
        CHECK(std::ranges::equal(found.steps, expected.steps, {}, &StepResult::loss, &StepResult::loss));
    }
}

TEST_CASE("an overflow skips one update, is counted and halves the scale" * ALSO_ON_A_CARD) {
    const std::vector<int> sizes(8, kTrialSize);
    // A very wide box gives deltas beyond FP16. To skip the same update, FP32 needs an infinite one.
    const Trial expected = reference_trial(sizes, stretch_a_truth(4, INFINITY));
    const stand_in::Installed machine;
    const Trial found =
        run_trial(*make_cuda_backend(stand_in::kPlain), DataType::f16, sizes, stretch_a_truth(4, 1000));
    CHECK(std::isfinite(found.steps[3].loss));
    CHECK(found.steps[2].loss_scale.skipped_updates == 0);
    CHECK(found.steps[3].loss_scale.scale == found.steps[2].loss_scale.scale / 2);
    CHECK(found.steps[7].loss_scale.skipped_updates == 1);
    CHECK(compare_trials(found, expected, DataType::f16) == "");
}

TEST_CASE("a steady step neither blocks, allocates nor plans, and the device always has work") {
    // Steps 5 to 12 return to sizes that have been seen, and one takes a checkpoint's snapshot.
    const std::vector<int> sizes = {32, 32, 24, 24, 32, 32, 24, 24, 32, 24, 32, 32, 32};
    constexpr int kSteadySteps = 8, kSubdivisions = 2;
    const stand_in::Installed machine;
    stand_in::Counts counts;
    const Trial trial = run_trial(*make_cuda_backend({.fast_paths = FastPathUse::on}), DataType::f16, sizes,
                                  [&](StepInput& input, std::span<Truth>) {
                                      const int iteration = input.values.iteration;
                                      if (iteration == 5 || iteration == 5 + kSteadySteps)
                                          counts = stand_in::take_counts();
                                  });
    CHECK((trial.midway != trial.start && trial.midway != trial.end));
    CHECK(counts.blocking_syncs == 0);
    CHECK(counts.allocations == 0);
    CHECK(counts.convolutions_planned == 0);
    CHECK(counts.timings == 0);
    // The host waits once a step, for a step that lies well back.
    CHECK(counts.event_waits == kSteadySteps);
    CHECK(counts.drains == 0);
    // A graph for each pass and one for the update. Only the pixels' conversion is outside them.
    CHECK(counts.graph_launches == kSteadySteps * (kSubdivisions + 1));
    CHECK(counts.plain_launches == kSteadySteps * kSubdivisions);
}

TEST_CASE("the computed need is what a replica takes") {
    Diagnostics diagnostics;
    const Model model = parse_model(trial_cfg(), "trial", diagnostics);
    const ReplicaOptions options{DataType::f16, 96, 96};
    const stand_in::Installed machine;
    const auto backend = make_cuda_backend(stand_in::kPlain);
    const size_t before = backend->free_memory();
    const size_t need = Replica::memory_needed(*backend, model, options);
    CHECK(backend->free_memory() == before);
    const Replica replica(*backend, model, Parameters(model.parameter_count), options);
    CHECK(before - backend->free_memory() == doctest::Approx(need).epsilon(0.02));
}

TEST_CASE("the computed need covers every random size, so none is planned later") {
    Diagnostics diagnostics;
    Model model = parse_model(trial_cfg(), "trial", diagnostics);
    model.net.augment.random = 1.4F;
    model.net.augment.resize_step = 8;
    const stand_in::Installed machine;
    const auto backend = make_cuda_backend();
    const size_t need = fit_to_memory(*backend, model, {DataType::f16});
    stand_in::take_counts();
    for (const int size : {32, 40, 48, 56})
        CHECK(Replica::memory_needed(*backend, model, {DataType::f16, size, size}) <= need);
    CHECK(stand_in::take_counts().convolutions_planned == 0);
}

}  // namespace stoker::test
