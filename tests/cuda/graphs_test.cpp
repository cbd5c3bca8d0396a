#include "cuda/stand_in/stand_in.h"
#include "stoker/backend/devices.h"

namespace stoker::test {
namespace {

struct Outcome {
    float value;
    int host_runs;
    stand_in::Counts counts;
};

/// Replays work that doubles a value with a convolution and then multiplies it by a factor on the device.
Outcome replay_four_times(const CudaOptions& options) {
    const auto backend = make_cuda_backend(options);
    const ConvolutionShape shape{.channels = 8, .filters = 8};
    ConvolutionPlan& plan = backend->convolution(shape, ConvolutionPass::forward);
    const Buffer memory = backend->allocate(1024), workspace = backend->allocate(plan.workspace_bytes());
    float *x = memory.data<float>(), *y = x + 64, *kernel = x + 128, *factor = x + 192;
    std::vector<float> start(256);
    start[0] = 1;
    start[128] = 2;
    backend->upload_now(x, start.data(), memory.bytes());

    Outcome outcome{};
    const auto step = backend->record([&] {
        ++outcome.host_runs;
        plan.run({x, kernel, y, workspace.data()});
        backend->convert(shape.output(y), shape.input(x), 1, factor);
    });
    stand_in::take_counts();
    for (const float value : {3.F, 5.F, 7.F, 11.F}) {
        backend->upload_now(factor, &value, sizeof value);
        step();
    }
    backend->download_now(&outcome.value, x, sizeof(float));
    outcome.counts = stand_in::take_counts();
    CHECK(outcome.value == 16 * 3 * 5 * 7 * 11);
    return outcome;
}

}  // namespace

TEST_CASE("recorded work runs once as plain calls, and then as a graph" * ALSO_ON_A_CARD) {
    const stand_in::Installed machine;
    const Outcome outcome = replay_four_times({});
    CHECK(outcome.host_runs == 2);
    if (stand_in::is_in_use()) CHECK(outcome.counts.graph_launches == 3);
}

TEST_CASE("graphs can be turned off" * ALSO_ON_A_CARD) {
    const stand_in::Installed machine;
    const Outcome outcome = replay_four_times({.use_graphs = false});
    CHECK(outcome.host_runs == 4);
    if (stand_in::is_in_use()) CHECK(outcome.counts.graph_launches == 0);
}

TEST_CASE("a capture that fails costs only speed") {
    const stand_in::Installed machine({.convolutions_spoil_captures = true});
    const Outcome outcome = replay_four_times({});
    CHECK(outcome.host_runs == 5);
    CHECK(outcome.counts.graph_launches == 0);
}

TEST_CASE("after a capture has failed, other work still becomes a graph") {
    const stand_in::Installed machine({.convolutions_spoil_captures = true});
    const auto backend = make_cuda_backend();
    const ConvolutionShape shape{.channels = 8, .filters = 8};
    ConvolutionPlan& plan = backend->convolution(shape, ConvolutionPass::forward);
    const Buffer memory = backend->allocate(1024), workspace = backend->allocate(plan.workspace_bytes());
    float* const x = memory.data<float>();
    backend->record([&] { plan.run({x, x + 128, x + 64, workspace.data()}); })();
    const auto clear = backend->record([&] { backend->zero(shape.input(x)); });
    stand_in::take_counts();
    clear();
    clear();
    backend->finish();
    CHECK(stand_in::take_counts().graph_launches == 1);
}

}  // namespace stoker::test
