#include "detect/host_pass.h"

#include <algorithm>
#include <numeric>

#include "stoker/base/float_environment.h"
#include "stoker/base/stopwatch.h"

namespace stoker {
namespace {

std::vector<Placement> resize_all(Backend& backend, std::span<const Pixels> pictures,
                                  const InputFormat& format, std::span<float> input) {
    // The fewest bands for each picture that give every thread the same.
    const int bands =
        backend.host_threads() / std::gcd(backend.host_threads(), static_cast<int>(pictures.size()));
    std::vector<Placement> placements(pictures.size());
    backend.run_on_host(pictures.size() * bands, [&](size_t job) {
        const size_t index = job / bands;
        const int band = static_cast<int>(job % bands);
        const Placement placement = write_network_band(pictures[index], pictures[index].view.size(), format,
                                                       band, bands, &input[index * format.values()]);
        if (band == 0) placements[index] = placement;
    });
    return placements;
}

}  // namespace

std::vector<Detections> detect_on_host(Backend& backend, Predictor& predictor,
                                       std::span<const Pixels> pictures, const DetectionRule& rule,
                                       std::vector<float>& values, double& seconds) {
    const KeptFloatEnvironment kept;
    const InputFormat format = input_format(predictor.model());
    std::vector<Detections> found(pictures.size());
    seconds = 0;
    const auto detect_batch = [&](size_t first) {
        const size_t count = std::min<size_t>(predictor.batch(), pictures.size() - first);
        values.resize(std::max(values.size(), count * format.values()));
        const std::span input(values.data(), count * format.values());
        const std::vector<Placement> placements =
            resize_all(backend, pictures.subspan(first, count), format, input);

        const Stopwatch watch;
        const std::vector<HeadOutput>& heads = predictor.predict(input);
        seconds += watch.seconds();

        backend.run_on_host(count, [&](size_t i) {
            found[first + i] =
                ImageOutput{predictor.model(), heads, static_cast<int>(i), first + i, placements[i]}.detect(
                    rule);
        });
    };
    backend.keep_threads_awake([&] {
        for (size_t first = 0; first < pictures.size(); first += predictor.batch()) detect_batch(first);
    });
    return found;
}

}  // namespace stoker
