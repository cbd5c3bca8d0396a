#include "import/timm/backbone.h"

#include <fmt/core.h>

#include <cstdint>
#include <utility>

namespace stoker::timm {
namespace {

constexpr uint64_t kMostChannels = 1 << 16, kLargestKernel = 31;

}  // namespace

Backbone::Backbone(const SafetensorsFile& file, const ModelCard& card, bool fold_normalization)
    : builder({static_cast<int>(card.mean.size()), card.height, card.width}),
      file_(file),
      card_(card),
      folds_(fold_normalization) {
    for (const auto& [tensor, entry] : file.entries()) {
        if (!tensor.ends_with(".num_batches_tracked")) unused_.insert(tensor);
    }
}

std::vector<float> Backbone::take(const std::string& tensor, size_t count) {
    std::vector<float> values = file_.read(tensor);
    if (values.size() != count)
        fail("{}: the tensor {} has {} values, and should have {}", file_.name(), tensor, values.size(),
             count);
    unused_.erase(tensor);
    return values;
}

int Backbone::convolution(int input, const std::string& module, const std::string& batch_norm,
                          Activation activation, int stride) {
    const std::string tensor = module + ".weight";
    const std::vector<uint64_t>& shape = file_.entry(tensor).shape;
    const auto inputs = static_cast<uint64_t>(channels(input));
    if (shape.size() != 4 || shape[0] == 0 || shape[0] > kMostChannels || shape[1] == 0 ||
        inputs % shape[1] != 0 || shape[2] != shape[3] || shape[2] % 2 == 0 || shape[2] > kLargestKernel) {
        fail("{}: the tensor {} is no square kernel of odd size for {} channels", file_.name(), tensor,
             inputs);
    }
    ImportedConvolution c;
    c.filters = static_cast<int>(shape[0]);
    c.groups = static_cast<int>(inputs / shape[1]);
    c.size = static_cast<int>(shape[2]);
    c.stride = stride;
    c.padding = c.size / 2;
    c.activation = activation;
    c.kernel = take(tensor, shape[0] * shape[1] * shape[2] * shape[3]);
    c.bias = take((batch_norm.empty() ? module : batch_norm) + ".bias", shape[0]);
    if (!batch_norm.empty()) {
        ImportedBatchNorm& norm = c.batch_norm.emplace();
        norm.scale = take(batch_norm + ".weight", shape[0]);
        norm.mean = take(batch_norm + ".running_mean", shape[0]);
        norm.variance = take(batch_norm + ".running_var", shape[0]);
    }
    if (input == kNetworkInput) fold_normalization(c);
    return builder.convolution(input, std::move(c));
}

void Backbone::add_normalization() {
    const size_t count = card_.mean.size();
    ImportedConvolution c;
    c.filters = static_cast<int>(count);
    c.kernel.resize(count * count);
    for (size_t channel = 0; channel < count; ++channel) {
        c.kernel[channel * count + channel] = 1 / card_.deviation[channel];
        c.bias.push_back(-card_.mean[channel] / card_.deviation[channel]);
    }
    builder.comment("The input's normalisation, (pixel - mean) / deviation. It is never trained.");
    const int layer = builder.convolution(kNetworkInput, std::move(c));
    builder.set(layer, "learning_rate", "0");
    builder.set(layer, "stopbackward", "1");
}

// w (x - mean) / deviation = w' x - w' mean, and the batch norm subtracts the second term with its own mean.
void Backbone::fold_normalization(ImportedConvolution& first) const {
    if (!first.batch_norm) return;
    const size_t cells = static_cast<size_t>(first.size) * first.size, count = card_.mean.size();
    for (size_t i = 0; i < first.kernel.size(); ++i) {
        const size_t channel = i / cells % count;
        first.kernel[i] /= card_.deviation[channel];
        first.batch_norm->mean[i / cells / count] += first.kernel[i] * card_.mean[channel];
    }
}

int Backbone::stem(const std::string& module, const std::string& batch_norm, Activation activation) {
    const std::vector<uint64_t>& shape = file_.entry(module + ".weight").shape;
    if (shape.size() != 4 || shape[1] != card_.mean.size() || shape[1] > 4) {
        fail(
            "{}: its first convolution does not take the {} channels that have a \"mean\" in its config.json",
            file_.name(), card_.mean.size());
    }
    if (!folds_) add_normalization();
    builder.comment(folds_ ? "Stride 2. The stem, with the input's normalisation folded in."
                           : "Stride 2. The stem.");
    return convolution(builder.last(), module, batch_norm, activation, 2);
}

int Backbone::excite(int input, const std::string& reduce, Activation activation, const std::string& expand,
                     Activation gate) {
    const int squeezed = convolution(builder.global_average_pool(input), reduce, "", activation);
    return builder.scale_channels(input, convolution(squeezed, expand, "", gate));
}

void Backbone::end_stride(int layer) {
    stage_ends_.push_back({layer, 2 << stage_ends_.size(), channels(layer)});
    builder.comment(fmt::format("Layer {} ends stride {}.", layer, stage_ends_.back().stride));
}

void Backbone::begin_block(const std::string& name, int input, int stride) {
    if (stride > 1) end_stride(input);
    builder.comment(stride > 1 ? fmt::format("Stride {}. {}", 2 << stage_ends_.size(), name) : name);
}

void Backbone::ignore(const std::string& module) {
    std::erase_if(unused_, [&](const std::string& tensor) { return tensor.starts_with(module + '.'); });
}

ImportedNetwork Backbone::finish(const Origin& origin) {
    if (!unused_.empty()) {
        fail(
            "{}: Stoker has no place for its tensor {}{}, so it is of an architecture that cannot be "
            "imported",
            file_.name(), *unused_.begin(),
            unused_.size() > 1 ? fmt::format(" and {} more", unused_.size() - 1) : "");
    }
    builder.describe("A backbone, without its classifier. A neck reads these layers:");
    for (const StageEnd& end : stage_ends_)
        builder.describe(
            fmt::format("  stride {:2}: layer {}, {} channels", end.stride, end.layer, end.channels));
    ImportedNetwork network = builder.finish(origin);
    network.stage_ends = stage_ends_;
    return network;
}

}  // namespace stoker::timm
