#include "stoker/detect/calibrate.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <span>
#include <tuple>
#include <utility>

#include "detect/ranges.h"
#include "stoker/backend/devices.h"
#include "stoker/base/console.h"
#include "stoker/base/error.h"
#include "stoker/base/float_environment.h"
#include "stoker/base/progress_bar.h"
#include "stoker/model/convolution_layer.h"

namespace stoker {
namespace {

/// Compares what a calibration finds, before NMS, with what FP32 finds. Unlike the mAP, that takes no labels,
/// and is steady on a few images.
class DriftMeter {
public:
    DriftMeter(Backend& backend, const Model& model, const Parameters& parameters, CalibrationImages& images,
               std::function<void()> on_progress)
        : backend_(backend),
          model_(model),
          parameters_(parameters),
          images_(images),
          on_progress_(std::move(on_progress)),
          expected_(find(nullptr, kMostImages)) {}

    /// The share of all score that the two do not have in common, where a box counts by its IoU.
    double drift(const Calibration& calibration, size_t images = kMostImages) {
        double common = 0, all = 0;
        for (const auto& [key, claim] : find(std::make_shared<Calibration>(calibration), images)) {
            all += claim.score;
            const auto other = expected_.find(key);
            if (other == expected_.end()) continue;
            const float both = std::min(claim.score, other->second.score);
            all -= both;
            common += both * iou(claim.box, other->second.box);
        }
        for (const auto& [key, claim] : expected_) all += std::get<0>(key) < images ? claim.score : 0;
        return all > 0 ? 1 - common / all : 0;
    }

private:
    static constexpr size_t kMostImages = 32;
    /// Scores count from here, so that one that crosses it makes no jump.
    static constexpr float kFloor = 0.05F;

    /// By image, head, place and class.
    using Claims = std::map<std::tuple<size_t, size_t, int, int>, Candidate>;

    Claims find(std::shared_ptr<const Calibration> calibration, size_t images) {
        Predictor predictor(backend_, model_, {.calibration = std::move(calibration)});
        predictor.set_parameters(parameters_);
        Claims claims;
        const size_t spread = std::min(kMostImages, images_.size());
        for (size_t image = 0; image < std::min(images, spread); ++image, on_progress_()) {
            const std::vector<HeadOutput>& heads =
                predictor.predict(images_.input(image * images_.size() / spread));
            for (size_t head = 0; head < heads.size(); ++head) {
                std::vector<Candidate> found;
                heads[head].head->decode(heads[head].grid, heads[head].image(0), kFloor, found);
                for (Candidate& claim : found) {
                    claim.score -= kFloor;
                    claims[{image, head, claim.place, claim.class_id}] = claim;
                }
            }
        }
        return claims;
    }

    Backend& backend_;
    const Model& model_;
    const Parameters& parameters_;
    CalibrationImages& images_;
    std::function<void()> on_progress_;
    Claims expected_;
};

/// The convolutions that drift more than that when they alone take integers. One with more than the mean work
/// would cost more time in floating point, so its squared drift may be as many times larger.
std::vector<size_t> sensitive_layers(const Model& model, Calibration calibration, DriftMeter& meter,
                                     float tolerance) {
    // Most layers are cleared several at once, and by a few images.
    constexpr size_t kGroup = 5, kFirstImages = 6;
    constexpr double kDoubt = 0.7;
    const std::vector<LayerQuantization> plan = plan_quantization(model, calibration);
    std::vector<size_t> candidates, sensitive;
    for (size_t index = 0; index < plan.size(); ++index) {
        if (plan[index].is_integer && model.layers[index].as<ConvolutionLayer>() != nullptr)
            candidates.push_back(index);
    }
    const auto is_in_doubt = [&](std::span<const size_t> layers) {
        for (LayerCalibration& layer : calibration.layers) layer.stays_float = true;
        for (const size_t index : layers) calibration.layers[index].stays_float = false;
        return meter.drift(calibration, kFirstImages) >= kDoubt * tolerance;
    };
    const double mean_flops =
        model.forward_flops() / static_cast<double>(std::max<size_t>(candidates.size(), 1));
    ProgressBar bar("Layers", candidates.size());
    for (size_t first = 0; first < candidates.size(); first += kGroup) {
        bar.show(first);
        const auto group = std::span(candidates).subspan(first, std::min(kGroup, candidates.size() - first));
        if (!is_in_doubt(group)) continue;
        for (const size_t& index : group) {
            const double work =
                model.layers[index].kind->flops({model, static_cast<int>(index)}) / mean_flops;
            if (is_in_doubt({&index, 1}) &&
                meter.drift(calibration) > tolerance * std::sqrt(std::max(work, 1.0)))
                sensitive.push_back(index);
        }
    }
    return sensitive;
}

/// Empty if there are none. What is wrong with the files is for a verb that needs them to say.
Dataset training_images(const Path& data_path) {
    if (data_path.empty()) return {};
    Diagnostics diagnostics;
    const DataFile data = read_data_file(data_path, diagnostics);
    return Dataset::load(data, data.train, {.images_only = true}, diagnostics);
}

}  // namespace

Calibrated calibrate(const Model& model, const Parameters& parameters, const Dataset& images,
                     const CalibrationOptions& options) {
    const KeptFloatEnvironment kept;
    const std::unique_ptr<Backend> backend = make_cpu_backend({.threads = options.threads});
    const std::function<void()> on_progress = options.on_progress ? options.on_progress : [] {};
    CalibrationImages sample(model, images, options.images);
    Calibrated result{.calibration = {}, .images = sample.size()};
    {
        ProgressBar bar("Ranges", 2 * sample.size());
        size_t done = 0;
        result.calibration = measure_ranges(*backend, model, parameters, sample, [&] {
            bar.show(++done);
            on_progress();
        });
    }
    DriftMeter meter(*backend, model, parameters, sample, on_progress);
    result.drift = meter.drift(result.calibration);
    if (result.drift <= options.tolerance) return result;

    const auto sensitive = sensitive_layers(model, result.calibration, meter, options.tolerance);
    for (const size_t index : sensitive) result.calibration.layers[index].stays_float = true;
    if (!sensitive.empty()) result.drift = meter.drift(result.calibration);
    return result;
}

CalibrationSource calibration_for(Path weights, Path data, CalibrationOptions options) {
    return [weights = std::move(weights), data = std::move(data), options = std::move(options)](
               const Model& model, const Parameters& parameters) {
        std::optional<Calibration> found = find_calibration(weights, model, parameters);
        if (found) return std::make_shared<const Calibration>(*std::move(found));
        const Dataset images = training_images(data);
        if (images.empty())
            return std::make_shared<const Calibration>(read_calibration(weights, model, parameters));

        print_note("These weights have no calibration for INT8, so one is made from the images of {}",
                   images.source());
        auto made =
            std::make_shared<const Calibration>(calibrate(model, parameters, images, options).calibration);
        try {
            write_calibration(weights, model, parameters, *made);
            print_note("It is kept in {}", to_text(calibration_path(weights)));
        } catch (const Error& error) {
            print_warning("{}. The next run will calibrate again.", error.what());
        }
        return made;
    };
}

void choose_int8(Backend& backend, const std::function<std::shared_ptr<const Calibration>()>& calibration,
                 PredictorOptions& options) {
    if (backend.integers() != nullptr) {
        options.type = DataType::f32;
        options.calibration = calibration();
        return;
    }
    options.type = backend.why_not(DataType::f16).empty() ? DataType::f16 : DataType::f32;
    print_note("INT8 is for the CPU. On a GPU, -quantized runs in {}.", name_of(options.type));
}

}  // namespace stoker
