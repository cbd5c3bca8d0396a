#pragma once

#include <climits>
#include <cstdint>
#include <span>

#include "stoker/model/model.h"

namespace stoker {

/// Darknet's starting values.
Parameters initial_parameters(const Model& model, uint64_t seed);

struct WeightsInfo {
    uint64_t seen = 0;         ///< Images trained on.
    int layers = 0;            ///< Layers before this number were loaded; the others are untouched.
    uint64_t extra_bytes = 0;  ///< After the last layer.
};

/// Reads a .weights file into `parameters`, up to `layer_limit`. The file may end between two layers, as
/// a backbone does; an end inside one, a value that cannot be a weight, or the length of another class count
/// is an error.
WeightsInfo read_weights(const Path& path, const Model& model, Parameters& parameters,
                         int layer_limit = INT_MAX);

/// From the header alone.
uint64_t read_images_seen(const Path& path);

/// The model for reading its own checkpoints, which hold the layers that `dontload` would pass over.
Model as_saved(Model model);

enum class ExtraBytes { warn, refuse };

/// For inference: it is an error if the file does not cover the whole model.
Parameters read_complete_weights(const Path& path, const Model& model, ExtraBytes extra = ExtraBytes::warn);

/// Writes the layers before `layer_limit`, aside and then renamed.
void write_weights(const Path& path, const Model& model, const Parameters& parameters, uint64_t seen,
                   int layer_limit = INT_MAX);

/// An array's values in the order of a .weights file, which is ONNX's too.
std::vector<float> in_file_order(const ParameterArray& array, const Parameters& parameters);
/// The reverse: stores values that are in that order.
void set_from_file_order(const ParameterArray& array, const std::vector<float>& values,
                         Parameters& parameters);

/// Where a layer has a kernel and a batch norm, moves the rolling statistics and the scale into kernel and
/// bias.
Parameters fold_batch_norm(const Model& model, Parameters parameters);
/// The same, on parameters where they lie.
void fold_in_place(const Model& model, std::span<float> parameters);

}  // namespace stoker
