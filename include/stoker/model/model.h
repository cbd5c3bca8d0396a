#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "stoker/config/net_settings.h"
#include "stoker/model/head.h"

namespace stoker {

enum class NmsKind { plain, greedy, diou };

/// The values of a model's flat parameter buffer.
using Parameters = std::vector<float>;

/// A cfg, checked: layers, shapes and the layout of the parameters. It knows no device.
struct Model {
    /// Every array of the flat buffer starts at a multiple of this many floats.
    static constexpr size_t kAlignment = 64;

    std::string file;
    NetSettings net;
    std::vector<Layer> layers;
    std::vector<int> heads;  ///< The numbers of the layers that are heads.

    // Darknet reads these from the last head.
    int classes = 0;
    NmsKind nms_kind = NmsKind::plain;
    float beta_nms = 0.6F;
    std::vector<int> class_map;  ///< Label class i trains as class_map[i]; empty for no renaming.

    /// The flat buffer holds what is trained first, then the rolling statistics.
    size_t trainable_count = 0;
    size_t parameter_count = 0;

    Shape input_shape() const { return {net.channels, net.height, net.width}; }
    Shape shape_of(int layer) const { return layer == kNetworkInput ? input_shape() : layers[layer].shape; }
    const Head& head(size_t index) const { return *layers[heads[index]].as<Head>(); }
    HeadGrid grid(size_t head) const {
        return {shape_of(heads[head]).width, shape_of(heads[head]).height, net.width, net.height};
    }

    /// The same model and parameter layout at another input size. Throws if the layers do not fit it.
    Model resized(int width, int height) const;
    /// Multiply-adds of one image's forward pass, times two.
    double forward_flops() const;
};

/// One layer in its model.
struct LayerContext {
    const Model& model;
    int index = 0;

    const Layer& layer() const { return model.layers[index]; }
    size_t input_count() const { return layer().inputs.size(); }
    Shape input_shape(size_t which = 0) const { return model.shape_of(layer().inputs[which]); }
};

/// What a cfg is read for. Scoring reads labels, and detection does not. Keys that the use has no need of
/// keep their defaults, whatever the file says.
enum class CfgUse { training, scoring, detection };

struct ClassCount {
    int classes = 0;
    std::string file;  ///< The one that says so.
};

struct CfgOptions {
    CfgUse use = CfgUse::training;
    /// What the user's other files say. It is asked only if the heads have a fault, to word the advice.
    std::function<std::optional<ClassCount>()> stated_classes;
};

/// Adds every fault to `diagnostics`. The model is usable only if there is no error among them.
Model parse_model(std::string_view text, const std::string& file, Diagnostics& diagnostics,
                  const CfgOptions& options = {});

/// For each layer, whether it is a head or some head depends on it.
std::vector<bool> layers_in_use(const Model& model);

/// Adds an error unless the model takes images and has a head, and a warning for layers that reach no head.
void check_detector(const Model& model, Diagnostics& diagnostics);

/// Prints the warnings, and throws on errors.
Model read_model(const Path& cfg, const CfgOptions& options = {});
/// The same, with check_detector().
Model read_detector(const Path& cfg, const CfgOptions& options = {});

/// For a user who gives none: the cfg's `thresh`, or else `fallback`.
inline float default_threshold(const Model& model, float fallback = 0.25F) {
    return model.net.thresh.value_or(fallback);
}

/// One line for each layer.
std::string format_layer_table(const Model& model);

}  // namespace stoker
