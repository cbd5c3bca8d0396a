#include <algorithm>

#include "backend/cpu_paths.h"
#include "engine/small_network.h"
#include "stoker/backend/devices.h"
#include "stoker/engine/image_loss.h"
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

StepResult step_once(Replica& replica, const SmallBatch& batch, const StepValues& values) {
    replica.submit({8, 8, batch.pixels.data(), batch.truths.data(), batch.counts.data(), values});
    return replica.collect();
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
            const ParameterArray& bias = *model.layers[layer].array(Role::bias);
            for (size_t i = model.layers[layer].array(Role::kernel)->offset; i < bias.offset + bias.count;
                 ++i) {
                velocity[i] = 0.5F * velocity[i] + deltas[i] / 4 - (i < bias.offset ? 0.3F * expected[i] : 0);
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
                const auto at = [&](Role role) { return model.layers[index].array(role)->offset; };
                found += {moved(step, at(Role::kernel)) ? 'K' : '-', moved(step, at(Role::bias)) ? 'B' : '-',
                          moved(step, at(Role::rolling_mean)) ? 'R' : '-', ' '};
            }
        }
        const std::string name = key;
        CHECK_MESSAGE(found == expected, name);
        if (model.layers[1].training.stop_backward == 2)
            CHECK(moved(3, model.layers[0].array(Role::bias)->offset));
    }
}

TEST_CASE("frozen layers take no memory for training, and keep their place in a snapshot") {
    const std::string wide = "[conv]\nfilters=64\nsize=3\npad=1\nbatch_normalize=1\n[maxpool]\nsize=2\n";
    const auto frozen_model = [&](int layers) {
        std::string text;
        for (int i = 0; i < layers; ++i) text += wide;
        return small_model(text + "stopbackward=1\n[conv]\nfilters=4", "batch=2\nadam=1\nema_alpha=0.5");
    };
    const auto backend = make_cpu_backend();
    const Model shallow = frozen_model(2), deep = frozen_model(9);
    CHECK(Replica::memory_needed(*backend, deep, {}) - Replica::memory_needed(*backend, shallow, {}) ==
          (deep.parameter_count - shallow.parameter_count) * sizeof(float));

    const Parameters start = initial_parameters(shallow, 1);
    const SmallBatch batch(shallow);
    Replica first(*backend, shallow, start), second(*backend, shallow, start);
    step_once(first, batch, {.iteration = 1, .learning_rate = kRate, .average = AverageAction::start});
    const Snapshot saved = first.snapshot();
    CHECK(largest_difference(saved.optimizer.averages, saved.parameters) == 0);
    second.restore(saved.parameters, saved.optimizer);
    for (Replica* replica : {&first, &second})
        step_once(*replica, batch, {.iteration = 2, .learning_rate = kRate});
    CHECK((first.snapshot().parameters == second.snapshot().parameters));
    CHECK(largest_difference(first.snapshot().parameters, saved.parameters) > 0);
}

TEST_CASE("frozen_layers trains as stopbackward does, on the convolutions of inference") {
    const std::string stem =
        "[conv]\nfilters=16\nsize=3\npad=1\nbatch_normalize=1\nactivation=swish\n"
        "[conv]\nfilters=16\ngroups=16\nsize=3\npad=1\nbatch_normalize=1\nactivation=leaky\n[route]\nlayers="
        "0,1\n";
    const std::string rest = "[conv]\nfilters=8\nbatch_normalize=1\nactivation=leaky";
    const Model plain = small_model(stem + "stopbackward=1\n" + rest);
    const Model folded = small_model(stem + rest, "batch=2\nfrozen_layers=3");
    const SmallBatch batch(plain);
    Random random(4);
    const auto pretrained = [&](uint64_t seed) {
        Parameters parameters = initial_parameters(plain, seed);
        for (size_t i = plain.trainable_count; i < parameters.size(); ++i)
            parameters[i] = random.uniform(0.3F, 1);
        return parameters;
    };
    for (const CpuOptions& path : cpu_paths()) {
        const auto backend = make_cpu_backend(path);
        const std::string program = Replica::describe_program(*backend, folded, DataType::f32);
        CHECK(program.find("packed") < program.rfind("packed"));
        Replica expected(*backend, plain, pretrained(1)), found(*backend, folded, pretrained(1));
        // The second start shows that the packed weights follow a restore.
        for (const uint64_t seed : {2, 3}) {
            const Parameters start = pretrained(seed);
            for (Replica* replica : {&expected, &found}) {
                replica->restore(start, {});
                step_once(*replica, batch, {.iteration = 1, .learning_rate = kRate});
            }
            CHECK(largest_difference(found.snapshot().parameters, expected.snapshot().parameters) < 1e-5F);
            CHECK(largest_difference(found.snapshot().parameters, start) > 1e-3F);
        }
    }
}

TEST_CASE("a layer that shares frozen weights passes deltas on, and leaves the weights alone") {
    const Model model = small_model(
        "[conv]\nfilters=3\n[maxpool]\nstopbackward=1\n[conv]\nfilters=3\n[conv]\nfilters=3\nshare_index=0");
    const std::vector<Parameters> history = train_steps(model, 1);
    const size_t trained = model.layers[2].array(Role::kernel)->offset,
                 bias = model.layers[2].array(Role::bias)->offset;
    CHECK(std::equal(history[0].data(), history[0].data() + trained, history[1].data()));
    CHECK(history[1][bias] != history[0][bias]);
}

TEST_CASE("a step reports its gradient's norm, and the loss that validation finds for the same images") {
    for (const std::string loss : {"mse", "ciou"}) {
        const Model model = small_model("[conv]\nfilters=4\nsize=3\npad=1", "batch=2",
                                        "[yolo]\ndelta_normalizer=0.5\niou_loss=" + loss);
        const auto backend = make_cpu_backend();
        const SmallBatch batch(model);
        const Parameters start = initial_parameters(model, 1);
        Replica replica(*backend, model, start);
        const StepResult step = step_once(replica, batch, {.iteration = 1});

        double squares = 0;
        for (const float delta : ExposedPass(*make_reference_backend(), model).run(start).parameter_deltas)
            squares += delta * delta;
        CHECK(step.gradient_norm == doctest::Approx(std::sqrt(squares) / 2).epsilon(1e-4));

        Predictor predictor(*backend, model, {.batch = 2});
        predictor.set_parameters(start);
        std::vector<float> images(batch.pixels.begin(), batch.pixels.end());
        for (float& value : images) value /= 255;
        const std::vector<HeadOutput>& heads = predictor.predict(images);
        LossParts mean;
        for (const int image : {0, 1})
            mean.add(image_loss(model, heads, image, {&batch.truths[image], 1}), 0.5F);
        CHECK(std::min({mean.box, mean.objectness, mean.classes}) > 0.01F);
        CHECK(step.parts.box == doctest::Approx(mean.box).epsilon(1e-4));
        CHECK(step.parts.objectness == doctest::Approx(mean.objectness).epsilon(1e-4));
        CHECK(step.parts.classes == doctest::Approx(mean.classes).epsilon(1e-4));
        CHECK(step.loss == step.parts.total());
    }
}

TEST_CASE("a [region] pulls every box to its anchor until 12,800 images have been seen") {
    const Model model = small_model("[conv]", "batch=4\nsubdivisions=2", "[region]");
    SmallBatch batch(model);
    std::ranges::fill(batch.counts, 0);
    const auto backend = make_cpu_backend();
    Replica replica(*backend, model, initial_parameters(model, 1));
    const auto box_loss = [&](int iteration) {
        return step_once(replica, batch, {.iteration = iteration}).parts.box;
    };
    // The second mini-batch of iteration 3,200 is the first without it.
    CHECK(box_loss(3200) / box_loss(3199) == doctest::Approx(0.5).epsilon(0.1));
    CHECK(box_loss(3201) == 0);
}

TEST_CASE("the rolling statistics move by a hundredth, unless another rate is asked for") {
    const Model model = small_model("[conv]\nbatch_normalize=1");
    const auto backend = make_cpu_backend();
    const auto rolling_mean = [&](const ReplicaOptions& options) {
        Replica replica(*backend, model, initial_parameters(model, 1), options);
        step_once(replica, SmallBatch(model), {.iteration = 1});
        return replica.snapshot().parameters[model.layers[0].array(Role::rolling_mean)->offset];
    };
    CHECK(rolling_mean({.rolling_rate = 1}) / rolling_mean({}) == doctest::Approx(100));
}

TEST_CASE("training through changes of size follows the reference, on each path and in both types") {
    const std::vector<int> sizes = {32, 32, 24, 40, 32, 24};
    const Trial expected = run_trial(*make_reference_backend(), DataType::f32, sizes);
    for (const DataType type : {DataType::f32, DataType::bf16}) {
        for (const CpuOptions& path : cpu_paths())
            CHECK(compare_trials(run_trial(*make_cpu_backend(path), type, sizes), expected, type) == "");
    }
}

}  // namespace stoker::test
