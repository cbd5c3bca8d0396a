#include <algorithm>

#include "model/layer_tools.h"
#include "stoker/model/route_layer.h"

namespace stoker {

int RouteLayer::width(const LayerContext& at, size_t input) const {
    return at.input_shape(input).channels / groups;
}

Shape RouteLayer::shape(const LayerContext& at) const {
    require_equal_sizes(at);
    Shape joined{0, at.input_shape().height, at.input_shape().width};
    for (size_t i = 0; i < at.input_count(); ++i) {
        if (at.input_shape(i).channels % groups != 0)
            fail("groups={} does not divide the {} channels of layer {}", groups, at.input_shape(i).channels,
                 at.layer().inputs[i]);
        joined.channels += width(at, i);
    }
    return joined;
}

Value RouteLayer::forward(Emitter& e) const {
    const auto part = [&](size_t i) { return e.input(i).slice(group_id * width(e, i), width(e, i)); };
    if (e.input_count() == 1) return part(0);
    const Value y = e.new_output();
    int channel = 0;
    for (size_t i = 0; i < e.input_count(); channel += width(e, i++))
        e.add(op::Convert{.x = part(i), .y = y.slice(channel, width(e, i)), .may_alias = true});
    return y;
}

void RouteLayer::backward(Emitter& e) const {
    // Terms of the full width are summed once here, and not for each input.
    std::vector<Emitter::Term> terms = e.terms();
    const auto is_full = [&](const Emitter::Term& term) {
        return term.value.channels() == e.layer().shape.channels;
    };
    if (std::ranges::all_of(terms, is_full)) terms = {{e.output_delta()}};
    int begin = 0;
    for (size_t i = 0; i < e.input_count(); begin += width(e, i++)) {
        for (const Emitter::Term& term : terms) {
            const int low = std::max(begin, term.first_channel),
                      high = std::min(begin + width(e, i), term.end());
            if (low < high)
                e.pass_back(i, term.value.slice(low - term.first_channel, high - low),
                            group_id * width(e, i) + low - begin);
        }
    }
}

std::string RouteLayer::to_onnx(OnnxWriter& w) const {
    std::vector<std::string> parts(w.input_count());
    for (size_t i = 0; i < parts.size(); ++i)
        parts[i] = w.channels(i, group_id * width(w, i), (group_id + 1) * width(w, i));
    return w.graph.concatenate(parts, OnnxWriter::kChannels);
}

KindPointer read_route(SectionReader& section, Model& model, Layer& layer) {
    RouteLayer route;
    layer.inputs = read_references(section, "layers", model);
    route.groups = section.integer("groups", 1, kChannelCounts);
    route.group_id = section.integer("group_id", 0,
                                     {0, (section.is_refused({"groups"}) ? kMaxChannels : route.groups) - 1});
    section.ignore({"stream", "wait_stream"});
    return share(route);
}

}  // namespace stoker
