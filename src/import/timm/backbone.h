#pragma once

#include <set>
#include <string>
#include <vector>

#include "import/safetensors.h"
#include "import/timm/model_card.h"
#include "stoker/import/network_builder.h"

namespace stoker::timm {

/// Turns timm's modules into layers, with the sizes that their tensors have. Each call that adds layers takes
/// its input's number and returns its output's.
class Backbone {
public:
    Backbone(const SafetensorsFile& file, const ModelCard& card, bool fold_normalization);

    bool has(const std::string& module) const { return file_.entries().contains(module + ".weight"); }
    int channels(int layer) const { return builder.shape_of(layer).channels; }

    /// The input's normalisation and the first convolution, which has stride 2.
    int stem(const std::string& module, const std::string& batch_norm, Activation activation);
    /// Without a `batch_norm`, the module has a bias.
    int convolution(int input, const std::string& module, const std::string& batch_norm,
                    Activation activation, int stride = 1);
    /// Squeeze and excitation: weighs each channel by a `gate` that two convolutions compute from the means.
    int excite(int input, const std::string& reduce, Activation activation, const std::string& expand,
               Activation gate);

    /// Names the block that comes next. One with a `stride` of 2 ends the present stride at its input.
    void begin_block(const std::string& name, int input, int stride);
    void end_stride(int layer);
    /// Passes over a module of the classifier.
    void ignore(const std::string& module);

    /// Throws an Error if a tensor has not been used, for the features would then be wrong.
    ImportedNetwork finish(const Origin& origin);

    NetworkBuilder builder;

private:
    std::vector<float> take(const std::string& tensor, size_t count);
    void add_normalization();
    void fold_normalization(ImportedConvolution& first) const;

    const SafetensorsFile& file_;
    const ModelCard& card_;
    bool folds_;
    std::set<std::string> unused_;
    std::vector<StageEnd> stage_ends_;
};

// One file each.
void add_resnet(Backbone& backbone);
void add_mobile_net(Backbone& backbone, Family family);

}  // namespace stoker::timm
