#include "cli/bench_inference.h"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <optional>

#include "stoker/base/random.h"
#include "stoker/base/stopwatch.h"
#include "stoker/engine/made_up_inference.h"
#include "stoker/engine/pass_queue.h"

namespace stoker {
namespace {

constexpr int kJsonVersion = 1;
/// The first pass touches the memory and, on a GPU, times the plans.
constexpr int kWarmUpPasses = 2;
constexpr size_t kFewestPasses = 3;

/// For one batch.
struct Seconds {
    double alone = 0;  ///< The median, from the start of its upload until its result is there.
    std::optional<double> overlapped;  ///< The mean, on a GPU that is sent each batch while it runs the last.
};

Buffer noise_images(Predictor& predictor) {
    const size_t count = predictor.batch() * predictor.model().input_shape().count();
    Buffer images = predictor.allocate_pinned(count * (predictor.takes_bytes() ? 1 : sizeof(float)));
    Random random(0);
    if (predictor.takes_bytes()) {
        std::generate_n(images.data<uint8_t>(), count, [&] { return static_cast<uint8_t>(random.bits()); });
    } else {
        std::generate_n(images.data<float>(), count, [&] { return random.uniform(); });
    }
    return images;
}

Seconds time_passes(Backend& backend, const Model& model, PredictorOptions options, double seconds) {
    options.may_take_bytes = true;
    Predictor predictor(backend, model, options);
    predictor.set_parameters(steady_parameters(model));
    const Buffer images = noise_images(predictor);
    HeadRequest request;
    if (predictor.gpu_passes() != nullptr) {
        PassQueue first(predictor, request);
        first.submit_pinned(images.data(), options.batch, [&](const auto& heads) {
            request = {threshold_for_few(heads), false};
        });
        first.finish();
    }
    PassQueue queue(predictor, request);
    const auto submit = [&] {
        queue.submit_pinned(images.data(), options.batch, [](const auto& /*heads*/) {});
    };
    for (int pass = 0; pass < kWarmUpPasses; ++pass) submit();
    queue.finish();

    std::vector<double> times;
    for (const Stopwatch all; times.size() < kFewestPasses || all.seconds() < seconds;) {
        const Stopwatch one;
        submit();
        queue.finish();
        times.push_back(one.seconds());
    }
    std::ranges::sort(times);
    Seconds result{times[times.size() / 2], {}};
    if (queue.depth() == 1) return result;
    const Stopwatch all;
    const size_t passes = std::max(times.size() / 2, kFewestPasses);
    for (size_t pass = 0; pass < passes; ++pass) submit();
    queue.finish();
    result.overlapped = all.seconds() / static_cast<double>(passes);
    return result;
}

}  // namespace

std::string bench_inference(Backend& backend, const Model& model, const PredictorOptions& options,
                            double seconds, bool json) {
    const auto [median, overlapped] = time_passes(backend, model, options, seconds);
    const std::string device = fmt::format("{} in {}", backend.info().name, name_of(options.type));
    if (!json) {
        return fmt::format(
            "Inference on {}, at {} x {}: {:.2f} ms for a batch of {}, {:.1f} images/s{}\n", device,
            model.net.width, model.net.height, 1000 * median, options.batch, options.batch / median,
            overlapped ? fmt::format(", and {:.1f} with overlapping uploads", options.batch / *overlapped)
                       : "");
    }
    nlohmann::ordered_json report = {{"version", kJsonVersion},
                                     {"device", device},
                                     {"width", model.net.width},
                                     {"height", model.net.height},
                                     {"batch", options.batch},
                                     {"batch_seconds", median},
                                     {"inference_images_per_second", options.batch / median}};
    if (overlapped) report["overlapped_images_per_second"] = options.batch / *overlapped;
    return report.dump() + '\n';
}

}  // namespace stoker
