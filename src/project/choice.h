#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "project/set_facts.h"

// What to train, for a data set, a device and a time. All the figures that decide it are in choice.cpp.

namespace stoker {

/// From the smallest.
std::vector<std::string> default_models(bool pretrained);

/// The keys of [net] for pretrained weights whose cfg brings no recipe for fine-tuning.
std::span<const std::pair<std::string_view, std::string_view>> fine_tuning_keys();

/// The cfg's tile_scale, or 0 for no tiles. Without a `wish`, the objects' size at `input` decides.
double choose_tile_scale(const SetFacts& set, Size input, std::optional<bool> wish);

/// The samples of one epoch. In tiles a photo counts for as many as have something to show.
size_t epoch_samples(const SetFacts& set, Size input, double tile_scale);

/// For pretrained weights, where no time is given.
int fine_tuning_batch(size_t samples);
int fine_tuning_iterations(size_t samples, int batch);

struct RunRequest {
    SetFacts set;
    size_t models = 1;
    int stride = 32;  ///< The input's sides are multiples of it.
    bool pretrained = true, on_gpu = false;
    // The user's.
    std::optional<Size> size;
    std::optional<int> batch, iterations;
    std::optional<bool> tile;
    std::optional<double> seconds;
    /// Times a model's training step on the device, in images a second.
    std::function<double(size_t model, Size size, int batch, double seconds)> measure;
};

struct RunChoice {
    size_t model = 0;
    Size size;
    double tile_scale = 0;
    int batch = 0, iterations = 0;
    double epochs = 0, images_per_second = 0;
    std::string reason;       ///< Why it is no larger.
    double check_epochs = 0;  ///< Between mAP checks, as training counts them; 0 if there is no time for any.
    double result_seconds = 0;  ///< For all that follows training.
};

/// The keys that a shipped recipe without mosaic gains for a run of so many samples and epochs. A short run
/// gains none.
std::span<const std::pair<std::string_view, std::string_view>> long_run_keys(double samples, double epochs);

/// Whether a pretrained network needs regularization in a run of that length.
bool would_overfit(double samples, double epochs);

/// The largest input, and then the largest model, that still gets enough epochs.
RunChoice choose_run(const RunRequest& request);

}  // namespace stoker
