#include "detect/host_pass.h"

#include <numeric>

#include "stoker/base/float_environment.h"
#include "stoker/base/stopwatch.h"

namespace stoker {

double detect_on_host(Backend& backend, Predictor& predictor, std::span<const Pixels> pictures,
                      const DetectionRule& rule, std::vector<float>& values, std::vector<Detections>& found) {
    const KeptFloatEnvironment kept;
    const InputFormat format = input_format(predictor.model());
    const size_t count = pictures.size(), first = found.size();
    if (values.size() < count * format.values()) values.resize(count * format.values());

    // The fewest bands for each picture that give every thread the same.
    const int bands = backend.host_threads() / std::gcd(backend.host_threads(), static_cast<int>(count));
    std::vector<Placement> placements(count);
    backend.run_on_host(count * bands, [&](size_t job) {
        const size_t picture = job / bands;
        const int band = static_cast<int>(job % bands);
        const Placement placement = write_network_band(pictures[picture], pictures[picture].view.size(), format,
                                                       band, bands, &values[picture * format.values()]);
        if (band == 0) placements[picture] = placement;
    });

    const Stopwatch watch;
    const std::vector<HeadOutput>& heads = predictor.predict(std::span(values).first(count * format.values()));
    const double seconds = watch.seconds();

    found.resize(first + count);
    backend.run_on_host(count, [&](size_t i) {
        found[first + i] =
            ImageOutput{predictor.model(), heads, static_cast<int>(i), first + i, placements[i]}.detect(rule);
    });
    return seconds;
}

}  // namespace stoker
