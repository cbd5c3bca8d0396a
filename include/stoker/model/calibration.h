#pragma once

#include <optional>
#include <vector>

#include "stoker/base/files.h"
#include "stoker/math/quantization.h"
#include "stoker/model/model.h"

namespace stoker {

struct LayerCalibration {
    /// The range of its output that bytes are to cover, with the gains.
    float low = 0, high = 0;
    /// It loses too much in integers.
    bool stays_float = false;
    /// For each of a convolution's filters, or empty. Its output is multiplied by the gain, and its readers
    /// divide by it, so that weak and strong channels can share one scale.
    std::vector<float> gains;
    /// The same way. They are added after the gains, and cancel the mean error of rounding.
    std::vector<float> bias_shifts;
};

/// What `detector calibrate` finds out about one model with one set of weights. It knows no device.
struct Calibration {
    std::vector<LayerCalibration> layers;
};

/// The file beside the weights.
Path calibration_path(const Path& weights);

// `parameters` are as read from the weights, and the file is bound to their checksum.

void write_calibration(const Path& weights, const Model& model, const Parameters& parameters,
                       const Calibration& calibration);
/// Nothing if there is no file, or it was made for other weights or layers. Throws if it is damaged.
std::optional<Calibration> find_calibration(const Path& weights, const Model& model,
                                            const Parameters& parameters);
/// The same, but in place of nothing it throws an Error that says what to run.
Calibration read_calibration(const Path& weights, const Model& model, const Parameters& parameters);

/// Applies the gains and the bias shifts to parameters that have been through fold_batch_norm(). The ranges
/// hold for the result, whose kernels go through round_kernel() of math/rounded_kernel.h.
Parameters apply_calibration(const Model& model, const Calibration& calibration, Parameters folded);

struct LayerQuantization {
    /// A convolution multiplies integers: it rounds an input that is not in bytes by that input's `output`.
    /// A shortcut takes and gives either form. Routes, max pools and upsampling move bytes.
    bool is_integer = false;
    /// Its output is stored in bytes, after the activation. Otherwise it is in floating point.
    bool gives_bytes = false;
    /// The same for all layers that a route, a max pool or upsampling joins.
    Quantization output;
};

/// Of the network's input, which is from 0 to 1.
constexpr Quantization kImageQuantization{1.F / 255, 0};

/// One for each layer.
std::vector<LayerQuantization> plan_quantization(const Model& model, const Calibration& calibration);

}  // namespace stoker
