#include <algorithm>
#include <string_view>

#include "stoker/model/convolution_layer.h"
#include "stoker/model/refit.h"
#include "stoker/model/route_layer.h"

namespace stoker {
namespace {

using Kind = ChannelMeaning::Kind;

/// What the heads make of one layer's channels.
struct Use {
    size_t head = 0;
    std::vector<std::optional<ChannelMeaning>> rows;  ///< Empty if no head takes them as they are.
};

bool makes_its_channels(const Layer& layer) {
    return layer.as<ConvolutionLayer>() != nullptr || std::string_view(layer.name) == "implicit";
}

/// Hands the meanings of a layer's channels on to its inputs. All layers but routes keep them in place.
void pass_back(const Model& model, int index, std::vector<Use>& uses) {
    const LayerContext at{model, index};
    const Use& own = uses[index];
    const auto* route = at.layer().as<RouteLayer>();
    int begin = 0;
    for (size_t i = 0; i < at.input_count(); ++i) {
        const int input = at.layer().inputs[i], channels = at.input_shape(i).channels;
        const int width = route != nullptr ? route->width(at, i) : channels;
        if (input != kNetworkInput && (route != nullptr || channels == std::ssize(own.rows))) {
            Use& use = uses[input];
            use.head = own.head;
            use.rows.resize(channels);
            std::copy_n(own.rows.begin() + begin, width,
                        use.rows.begin() + (route != nullptr ? route->group_id * width : 0));
        }
        if (route != nullptr) begin += width;
    }
}

std::vector<Use> trace_heads(const Model& model) {
    std::vector<Use> uses(model.layers.size());
    for (size_t head = 0; head < model.heads.size(); ++head) {
        Use& use = uses[model.heads[head]];
        use.head = head;
        for (int channel = 0; channel < model.shape_of(model.heads[head]).channels; ++channel)
            use.rows.emplace_back(model.head(head).meaning_of(channel));
    }
    for (int index = static_cast<int>(uses.size()) - 1; index >= 0; --index) {
        if (!uses[index].rows.empty() && !makes_its_channels(model.layers[index]))
            pass_back(model, index, uses);
    }
    return uses;
}

bool repeats_for_anchors(std::span<const ChannelMeaning> rows, int anchors) {
    if (rows.size() % anchors != 0) return false;
    const size_t block = rows.size() / anchors;
    for (size_t row = 0; row < rows.size(); ++row) {
        const ChannelMeaning& first = rows[row % block];
        if (rows[row] != ChannelMeaning{first.kind, first.index, static_cast<int>(row / block)}) return false;
    }
    return true;
}

/// False unless the classes come in whole runs.
bool count_rows(HeadLayer& layer, int classes, int anchors) {
    layer.per_anchor = repeats_for_anchors(layer.rows, anchors);
    int next_class = 0;
    for (const ChannelMeaning& row :
         std::span(layer.rows).first(layer.rows.size() / (layer.per_anchor ? anchors : 1))) {
        const bool is_class = row.kind == Kind::class_score;
        if (next_class != (is_class ? row.index : 0)) return false;
        if (is_class) next_class = (next_class + 1) % classes;
        if (next_class == 0) ++(is_class ? layer.rows_per_class : layer.fixed_rows);
    }
    return next_class == 0;
}

/// Whether each of its arrays has one row for each output channel, whatever their number.
bool has_plain_rows(const Layer& layer) {
    if (const auto* convolution = layer.as<ConvolutionLayer>()) return convolution->groups == 1;
    const std::string_view name = layer.name;
    return name == "batchnorm" || (name == "implicit" && layer.shape.height == 1);
}

}  // namespace

HeadSizes head_sizes(const Model& model) {
    HeadSizes sizes{.classes = model.classes};
    for (size_t head = 0; head < model.heads.size(); ++head) {
        const AnchorHead* anchors = model.head(head).anchors();
        sizes.anchors.push_back(anchors != nullptr ? anchors->mask_count : 1);
    }
    return sizes;
}

std::vector<HeadLayer> find_head_layers(const Model& model) {
    const std::vector<Use> uses = trace_heads(model);
    const HeadSizes sizes = head_sizes(model);
    const auto is_traced = [&](int input) { return input != kNetworkInput && !uses[input].rows.empty(); };
    std::vector<HeadLayer> found;
    for (int index = 0; index < std::ssize(uses); ++index) {
        const Layer& layer = model.layers[index];
        const bool passes_on = is_traced(index) && !makes_its_channels(layer);
        if (!passes_on && std::ranges::any_of(layer.inputs, is_traced)) return {};
        if (!is_traced(index) || layer.parameters.empty()) continue;
        if (!has_plain_rows(layer) || (layer.share_index >= 0 && !is_traced(layer.share_index))) return {};
        HeadLayer own{.layer = index, .head = uses[index].head};
        for (const std::optional<ChannelMeaning>& row : uses[index].rows) {
            if (!row) return {};
            own.rows.push_back(*row);
        }
        if (!count_rows(own, sizes.classes, sizes.anchors[own.head])) return {};
        found.push_back(std::move(own));
    }
    return found;
}

}  // namespace stoker
