#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "stoker/import/imported_network.h"
#include "stoker/math/activation.h"
#include "stoker/math/batch_norm.h"

namespace stoker {

/// The lines of a section, in their order.
using CfgKeys = std::vector<std::pair<std::string, std::string>>;

/// The shift is the convolution's `bias`.
struct ImportedBatchNorm {
    std::vector<float> scale, mean, variance;
    float epsilon = kBatchNormEpsilon;  ///< The source's. The builder makes up for any difference.
};

struct ImportedConvolution {
    int filters = 1, size = 1, stride = 1, groups = 1, dilation = 1;
    int padding = 0;  ///< On each side, before it is multiplied by the dilation: size / 2 keeps the size.
    Activation activation = Activation::linear;
    std::vector<float> kernel;  ///< [filters][channels / groups][size][size], as in PyTorch and ONNX.
    std::vector<float> bias;    ///< Added after the batch norm. Empty for zeros.
    std::optional<ImportedBatchNorm> batch_norm;
};

/// Writes a cfg and collects its weights. Each call adds a layer and returns its number. An input that is not
/// the previous layer gets a [route] first. Only the first layer can read kNetworkInput.
class NetworkBuilder {
public:
    explicit NetworkBuilder(Shape input) : input_(input) {}

    /// Lines for the top of the cfg, below the source and the licence.
    void describe(std::string_view text);
    /// Lines for above the next layer.
    void comment(std::string_view text);
    /// Adds a key to [net], which has the input's size already.
    void set_net(std::string key, std::string value);

    int convolution(int input, ImportedConvolution convolution);
    /// Joins the inputs' channels. With `groups`, it takes one part of each.
    int route(const std::vector<int>& inputs, int groups = 1, int group_id = 0);
    int shortcut(int input, int other, Activation activation = Activation::linear);
    /// `padding` is for both sides together, and the right and lower sides get the odd pixel.
    int max_pool(int input, int size, int stride, int padding);
    int global_average_pool(int input);
    int upsample(int input, int stride);
    /// Multiplies `input` by `gate`, which has one pixel.
    int scale_channels(int input, int gate);
    /// Any other section that has no weights, such as a head.
    int section(std::string name, int input, CfgKeys keys, Shape output);

    /// Adds a key to a layer's section.
    void set(int layer, std::string key, std::string value);
    /// Null if the layer is something else. All but the geometry may be changed.
    ImportedConvolution* convolution_at(int layer);
    Shape shape_of(int layer) const { return layer == kNetworkInput ? input_ : layers_[layer].shape; }
    /// kNetworkInput before the first layer.
    int last() const { return static_cast<int>(layers_.size()) - 1; }

    /// Parses the cfg and lays out the weights. Throws an Error, which names the origin, if either has a
    /// fault. It may be called again after changes.
    ImportedNetwork finish(const Origin& origin) const;

    /// How the next layer names an earlier one.
    std::string reference(int layer) const;

private:
    struct Entry {
        std::string comment, name;
        CfgKeys keys;
        Shape shape;
        std::optional<ImportedConvolution> convolution;
    };

    int add(std::string name, CfgKeys keys, Shape output);
    void make_previous(int layer);
    std::string text(const Origin& origin) const;

    Shape input_;
    std::string description_, comment_;
    CfgKeys net_;
    std::vector<Entry> layers_;
};

}  // namespace stoker
