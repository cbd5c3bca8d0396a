#include "import/onnx/cfg_writer.h"

#include <algorithm>
#include <initializer_list>
#include <map>
#include <numeric>
#include <optional>
#include <utility>

#include "stoker/base/error.h"

namespace stoker::onnx {
namespace {

using Keys = std::initializer_list<std::pair<const char*, const char*>>;

void write_recipe(NetworkBuilder& builder) {
    const Keys keys = {{"batch", "16"},
                       {"subdivisions", "1"},
                       {"max_batches", "3000"},
                       {"learning_rate", "0.001"},
                       {"burn_in", "100"},
                       {"power", "1"},
                       {"policy", "sgdr"},
                       {"learning_rate_min", "0.00001"},
                       {"optimizer", "adamw"},
                       {"adamw_decay", "0.05"},
                       {"weight_average", "0.998"},
                       {"head_priors", "1"},
                       {"hue", "0.015"},
                       {"saturation", "1.5"},
                       {"exposure", "1.3"},
                       {"scale_jitter", "0.5"},
                       {"translate", "0.1"},
                       {"mosaic_share", "0.5"},
                       {"mosaic_off", "0.15"}};
    for (const auto& [key, value] : keys) builder.set_net(key, value);
}

/// Darknet's defaults are for YOLOv3. The dense loss does not go with new_coords, so that gets YOLOv7's.
void write_anchor_loss(NetworkBuilder& builder, int head, bool new_coords) {
    const Keys dense = {
        {"loss", "dense"}, {"iou_loss", "ciou"}, {"iou_thresh", "0.3"}, {"iou_normalizer", "2"}};
    const Keys darknet = {{"iou_loss", "ciou"},     {"iou_thresh", "0.2"},      {"iou_normalizer", "0.05"},
                          {"ignore_thresh", "0.7"}, {"objectness_smooth", "1"}, {"max_delta", "2"}};
    for (const auto& [key, value] : new_coords ? darknet : dense) builder.set(head, key, value);
}

class Writer {
public:
    Writer(Plan& plan, NetworkBuilder& builder) : plan_(plan), builder_(builder) {
        numbers_[plan.whole(kNetworkInput)] = kNetworkInput;
    }

    /// Writes what the head needs and no earlier head did. It goes depth first, which keeps each branch
    /// together, where a simplifier may have interleaved them.
    void write_up_to(int head) {
        for (std::vector<int> path = {head}; !path.empty();) {
            const int index = path.back();
            if (const std::optional<int> input = unwritten_input(index)) {
                path.push_back(*input);
                continue;
            }
            const int number = write(plan_.layers[index], index == head);
            numbers_[plan_.whole(index)] = number;
            path.pop_back();
        }
    }

private:
    std::optional<int> unwritten_input(int index) const {
        for (const View& view : plan_.layers[index].inputs) {
            for (const Piece& piece : view) {
                if (!numbers_.contains(plan_.whole(piece.layer))) return piece.layer;
            }
        }
        return std::nullopt;
    }

    /// The cfg's layer that puts out this view. It adds the routes that are missing.
    int number_of(const View& view) {
        if (const auto found = numbers_.find(view); found != numbers_.end()) return found->second;
        // A [route] takes one of a layer's equal groups, so any other piece is made of several.
        constexpr size_t kMaxParts = 128;
        std::vector<int> parts;
        for (const Piece& piece : view) {
            const int channels = plan_.shape_of(piece.layer).channels;
            const int width = std::gcd(channels, std::gcd(piece.first, piece.count));
            for (int first = piece.first; first < piece.first + piece.count; first += width) {
                const View group = {Piece{piece.layer, first, width}};
                if (!numbers_.contains(group))
                    numbers_[group] = builder_.route({numbers_.at(plan_.whole(piece.layer))},
                                                     channels / width, first / width);
                parts.push_back(numbers_.at(group));
                if (parts.size() > kMaxParts) fail("it shuffles channels, and Stoker has no layer for that");
            }
        }
        return numbers_[view] = parts.size() == 1 ? parts[0] : builder_.route(parts);
    }

    int write(PlannedLayer& layer, bool is_head) {
        std::vector<int> inputs;
        inputs.reserve(layer.inputs.size());
        for (const View& view : layer.inputs) inputs.push_back(number_of(view));
        const Activation activation = layer.activation.value_or(Activation::linear);
        if (layer.section == "shortcut") return builder_.shortcut(inputs[0], inputs[1], activation);

        if (inputs[0] != builder_.last()) builder_.route({inputs[0]});
        const int input = builder_.last(), number = input + 1;
        if (layer.convolution) {
            ImportedConvolution& c = *layer.convolution;
            c.activation = activation;
            const auto all = [&](float value) { return std::vector<float>(c.filters, value); };
            if (layer.wants_batch_norm)
                c.batch_norm = ImportedBatchNorm{all(1), all(0), all(1 - kBatchNormEpsilon)};
            builder_.comment(fmt::format("{}{}{}", number, layer.name.empty() ? "" : ": ", layer.name));
            return builder_.convolution(input, std::move(c));
        }
        if (inputs.size() > 1) layer.keys.emplace_back("from", builder_.reference(inputs[1]));
        if (activation != Activation::linear) layer.keys.emplace_back("activation", name_of(activation));
        if (is_head)
            builder_.comment(
                fmt::format("{}: detects at stride {}", number, plan_.input.width / layer.shape.width));
        builder_.section(layer.section, input, layer.keys, layer.shape);
        if (layer.section == "yolo") {
            const auto is_new_coords = [](const auto& line) { return line.first == "new_coords"; };
            write_anchor_loss(builder_, number, std::ranges::any_of(layer.keys, is_new_coords));
        }
        return number;
    }

    Plan& plan_;
    NetworkBuilder& builder_;
    std::map<View, int> numbers_;
};

}  // namespace

void write_plan(Plan plan, NetworkBuilder& builder) {
    write_recipe(builder);
    Writer writer(plan, builder);
    for (const int head : plan.heads) writer.write_up_to(head);
}

}  // namespace stoker::onnx
