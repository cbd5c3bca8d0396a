#include <algorithm>

#include "engine/small_network.h"
#include "stoker/backend/devices.h"
#include "stoker/engine/trial.h"
#include "support/support.h"

namespace stoker::test {
namespace {

constexpr float kRate = 0.01F;

/// The parameters at the start and after each step, all on one batch.
std::vector<Parameters> train_steps(const Model& model, int steps) {
    const auto backend = make_cpu_backend();
    const SmallBatch batch(model);
    std::vector<Parameters> history = {initial_parameters(model, 1)};
    Replica replica(*backend, model, history[0]);
    for (int t = 1; t <= steps; ++t) {
        replica.submit({8,
                        8,
                        batch.pixels.data(),
                        batch.truths.data(),
                        batch.counts.data(),
                        {.iteration = t, .learning_rate = kRate}});
        replica.collect();
        history.push_back(replica.snapshot().parameters);
    }
    return history;
}

float largest_difference(const Parameters& a, const Parameters& b) {
    float largest = 0;
    for (size_t i = 0; i < a.size(); ++i) largest = larger(std::abs(a[i] - b[i]), largest);
    return largest;
}

}  // namespace

TEST_CASE("SGD: the mean delta, momentum, and decay on kernels alone; subdivisions change nothing") {
    const std::string layers = "[conv]\nfilters=4\nsize=3\npad=1\nactivation=mish\nlearning_rate=2";
    const std::string keys = "batch=4\nmomentum=0.5\ndecay=0.3";
    const Model model = small_model(layers, keys);
    const auto reference = make_reference_backend();
    ExposedPass pass(*reference, model);

    Parameters expected = initial_parameters(model, 1);
    std::vector<float> velocity(expected.size());
    for (int step = 0; step < 3; ++step) {
        const std::vector<float> deltas = pass.run(expected).parameter_deltas;
        for (const int layer : {0, 1}) {
            const ConvolutionLayer& c = *model.layers[layer].as<ConvolutionLayer>();
            for (size_t i = c.offsets.kernel; i < c.offsets.bias + c.filters; ++i) {
                velocity[i] =
                    0.5F * velocity[i] + deltas[i] / 4 - (i < c.offsets.bias ? 0.3F * expected[i] : 0);
                expected[i] += (layer == 0 ? 2 : 1) * kRate * velocity[i];
            }
        }
    }
    CHECK(largest_difference(expected, initial_parameters(model, 1)) > 0.1F);
    CHECK(largest_difference(train_steps(model, 3).back(), expected) < 1e-5F);
    CHECK(largest_difference(train_steps(small_model(layers, keys + "\nsubdivisions=2"), 3).back(),
                             expected) < 1e-5F);
}

TEST_CASE("the freezing keys hold back what they should, for as long as they should") {
    // For each of two steps, and each of two layers: whether its Kernel, Bias and Rolling mean moved.
    const std::pair<const char*, const char*> cases[] = {
        {"", "KBR KBR KBR KBR "},
        {"stopbackward=1", "--- K-R --- K-R "},
        {"stopbackward=2", "K-R K-R K-R K-R "},
        {"onlyforward=1", "K-R K-R K-R K-R "},
        {"train_only_bn=1", "--R --R --R --R "},
        {"dont_update=1", "KBR --R KBR KBR "},
    };
    const std::string layer = "[conv]\nfilters=4\nbatch_normalize=1\nactivation=leaky\n";
    for (const auto& [key, expected] : cases) {
        const Model model = small_model(fmt::format("{0}{0}{1}", layer, key), "batch=2\ndecay=0.1");
        const std::vector<Parameters> history = train_steps(model, 3);
        const auto moved = [&](int step, size_t offset) {
            return history[step][offset] != history[step - 1][offset];
        };
        std::string found;
        for (const int step : {1, 2}) {
            for (const int index : {0, 1}) {
                const ParameterOffsets& at = model.layers[index].as<ConvolutionLayer>()->offsets;
                found += {moved(step, at.kernel) ? 'K' : '-', moved(step, at.bias) ? 'B' : '-',
                          moved(step, at.rolling_mean) ? 'R' : '-', ' '};
            }
        }
        const std::string name = key;
        CHECK_MESSAGE(found == expected, name);
        if (model.layers[1].training.stop_backward == 2)
            CHECK(moved(3, model.layers[0].as<ConvolutionLayer>()->offsets.bias));
    }
}

TEST_CASE("training through changes of size follows the reference, in both types") {
    const std::vector<int> sizes = {32, 32, 24, 40, 32, 24};
    const Trial expected = run_trial(*make_reference_backend(), DataType::f32, sizes);
    for (const DataType type : {DataType::f32, DataType::bf16}) {
        CHECK(compare_trials(run_trial(*make_cpu_backend(), type, sizes), expected, type) == "");
    }
}

}  // namespace stoker::test
