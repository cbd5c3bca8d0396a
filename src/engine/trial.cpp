#include "stoker/engine/trial.h"

#include <algorithm>
#include <cmath>

#include "stoker/base/random.h"
#include "stoker/model/weights.h"

namespace stoker {
namespace {

constexpr int kBoxesPerImage = 2;

/// One step's batch, in pinned memory.
struct Batch {
    Buffer pixels, truths, counts;
};

/// Noise, with a box in the colour of its class for each truth.
void draw_image(Random& random, int size, uint8_t* pixels, Truth* truths) {
    std::generate_n(pixels, size * size * 3, [&] { return static_cast<uint8_t>(random.below(80)); });
    for (Truth& truth : std::span(truths, kBoxesPerImage)) {
        truth = {{random.uniform(0.3F, 0.7F), random.uniform(0.3F, 0.7F), random.uniform(0.15F, 0.55F),
                  random.uniform(0.15F, 0.55F)},
                 random.between(0, 2)};
        const auto pixel = [size](float share) { return static_cast<int>(share * size); };
        for (int y = pixel(truth.box.top()); y < pixel(truth.box.bottom()); ++y) {
            for (int x = pixel(truth.box.left()); x < pixel(truth.box.right()); ++x)
                pixels[(y * size + x) * 3 + truth.class_id] = 240;
        }
    }
}

StepInput draw_step(const NetSettings& net, const Batch& batch, int size, int iteration) {
    Random random(1, Purpose::other, {static_cast<uint64_t>(iteration)});
    for (size_t image = 0; image < static_cast<size_t>(net.batch()); ++image) {
        draw_image(random, size, batch.pixels.data<uint8_t>() + image * size * size * 3,
                   batch.truths.data<Truth>() + image * net.augment.max_boxes);
        batch.counts.data<int32_t>()[image] = kBoxesPerImage;
    }
    return {size,
            size,
            batch.pixels.data<uint8_t>(),
            batch.truths.data<Truth>(),
            batch.counts.data<int32_t>(),
            {.dropout_key = random.bits(),
             .iteration = iteration,
             .learning_rate = 1e-5F * std::min(iteration, 5)}};
}

}  // namespace

std::string_view trial_cfg() {
    return "[net]\n batch=4\n subdivisions=2\n width=32\n height=32\n channels=3\n max_batches=100\n"
           "[convolutional]\n filters=8\n size=3\n stride=2\n pad=1\n batch_normalize=1\n activation=mish\n"
           "[convolutional]\n filters=16\n size=3\n stride=2\n pad=1\n batch_normalize=1\n activation=leaky\n"
           "[route]\n layers=-1\n groups=2\n group_id=1\n"
           "[convolutional]\n filters=16\n size=3\n pad=1\n batch_normalize=1\n activation=swish\n"
           "[shortcut]\n from=1\n activation=linear\n"
           "[maxpool]\n size=2\n stride=2\n"
           "[dropout]\n probability=0.1\n"
           "[convolutional]\n filters=8\n size=1\n activation=linear\n"
           "[yolo]\n classes=3\n num=2\n anchors=8,8,14,14\n mask=1\n ignore_thresh=1\n"
           "[route]\n layers=5\n"
           "[upsample]\n stride=2\n"
           "[route]\n layers=-1,3\n"
           "[convolutional]\n filters=8\n size=1\n activation=linear\n"
           "[yolo]\n classes=3\n num=2\n anchors=8,8,14,14\n mask=0\n ignore_thresh=1\n";
}

Trial run_trial(Backend& backend, DataType type, std::span<const int> sizes, const TrialHook& hook) {
    Diagnostics diagnostics;
    const Model model = parse_model(trial_cfg(), "the trial's cfg", diagnostics);
    diagnostics.report();
    const int largest = std::ranges::max(sizes);
    const size_t images = model.net.batch(), truths = images * model.net.augment.max_boxes;
    const int steps_ahead = backend.info().steps_ahead;

    std::vector<Batch> batches(steps_ahead + 1);
    for (Batch& batch : batches) {
        batch = {backend.allocate_pinned(images * largest * largest * 3),
                 backend.allocate_pinned(truths * sizeof(Truth)),
                 backend.allocate_pinned(images * sizeof(int32_t))};
    }
    Trial trial{.start = initial_parameters(model, 1)};
    Replica replica(backend, model, trial.start, {type, largest, largest});
    for (size_t step = 0; step < sizes.size(); ++step) {
        const Batch& batch = batches[step % batches.size()];
        StepInput input = draw_step(model.net, batch, sizes[step], static_cast<int>(step) + 1);
        if (hook) hook(input, {batch.truths.data<Truth>(), truths});
        replica.submit(input);
        if (step == sizes.size() / 2) replica.queue_snapshot();
        if (replica.in_flight() > steps_ahead) trial.steps.push_back(replica.collect());
    }
    while (replica.in_flight() > 0) trial.steps.push_back(replica.collect());
    trial.midway = replica.take_snapshot().parameters;
    trial.end = replica.snapshot().parameters;
    return trial;
}

std::string compare_trials(const Trial& found, const Trial& expected, DataType type) {
    const double allowed = type == DataType::f32 ? 0.002 : type == DataType::f16 ? 0.01 : 0.04;
    for (size_t i = 0; i < expected.steps.size(); ++i) {
        const float loss = found.steps[i].loss, right = expected.steps[i].loss;
        if (std::isfinite(right) && !(std::abs(loss - right) <= allowed * right))
            return fmt::format("step {} has a loss of {} where {} is right", i + 1, loss, right);
    }
    double error = 0, movement = 0;
    for (size_t i = 0; i < expected.end.size(); ++i) {
        error += std::pow(found.end[i] - expected.end[i], 2);
        movement += std::pow(expected.end[i] - expected.start[i], 2);
    }
    const double share = std::sqrt(error / movement);
    if (share <= 2 * allowed) return "";
    return fmt::format("the weights are off by {:.2f}% of the way that they should move", 100 * share);
}

}  // namespace stoker
