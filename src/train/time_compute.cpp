#include "stoker/train/time_compute.h"

#include <algorithm>

#include "stoker/base/random.h"
#include "stoker/base/stopwatch.h"
#include "stoker/engine/profile.h"
#include "stoker/engine/replica.h"
#include "stoker/model/weights.h"

namespace stoker {

double time_compute(Backend& backend, const Model& model, DataType type, double seconds,
                    StepProfile* profile) {
    const NetSettings& net = model.net;
    const size_t images = net.batch();
    const Buffer pixels = backend.allocate_pinned(images * model.input_shape().count());
    const Buffer truths = backend.allocate_pinned(images * net.augment.max_boxes * sizeof(Truth));
    const Buffer counts = backend.allocate_pinned(images * sizeof(int32_t));
    Random random(0);
    std::generate_n(pixels.data<uint8_t>(), pixels.bytes(),
                    [&] { return static_cast<uint8_t>(random.bits()); });
    std::generate_n(truths.data<Truth>(), images * net.augment.max_boxes, [&] {
        return Truth{
            {random.uniform(), random.uniform(), random.uniform(0.05F, 0.4F), random.uniform(0.05F, 0.4F)}};
    });
    std::fill_n(counts.data<int32_t>(), images, std::min(8, net.augment.max_boxes));

    Replica replica(backend, model, initial_parameters(model, 0), {.type = type, .profile = profile});
    const StepInput input{net.width,
                          net.height,
                          pixels.data<uint8_t>(),
                          truths.data<Truth>(),
                          counts.data<int32_t>(),
                          {.iteration = INT_MAX - 1}};
    const int steps_ahead = backend.info().steps_ahead;
    const auto run = [&](int fewest_steps, double duration) {
        const Stopwatch watch;
        int steps = 0;
        for (; steps < fewest_steps || watch.seconds() < duration; ++steps) {
            if (replica.in_flight() > steps_ahead) replica.collect();
            replica.submit(input);
        }
        while (replica.in_flight() > 0) replica.collect();
        return static_cast<double>(steps * images) / watch.seconds();
    };
    run(steps_ahead + 1, 0);  // touches the memory and records the step
    if (profile != nullptr) profile->clear();
    return run(2, seconds);
}

}  // namespace stoker
