#include "import/onnx/tracer.h"

#include <algorithm>
#include <map>
#include <memory>
#include <numeric>
#include <set>
#include <utility>

#include "import/onnx/array_tools.h"
#include "import/onnx/layer_operators.h"
#include "import/onnx/recognition.h"
#include "stoker/import/import.h"

namespace stoker::onnx {
namespace {

/// Of all the arrays that tracing computes.
constexpr size_t kMaxValues = size_t{1} << 28;

/// What is known of one of the graph's values.
struct Traced {
    enum class Kind {
        constant,  ///< `array` is its value.
        map,       ///< It is `view`.
        curve,     ///< A function of each value of `view`. `array` has its results at curve_points().
        trial,     ///< Anything else. `array` is its value when `sources` put out their trial values.
    };

    Kind kind = Kind::constant;
    std::shared_ptr<const Array> array;
    View view;
    std::vector<int> sources;
    /// The node to name if no layer explains a curve or a trial.
    const Node* origin = nullptr;

    bool has_view() const { return kind == Kind::map || kind == Kind::curve; }
};
using Kind = Traced::Kind;
using Operands = std::vector<Traced*>;

/// It has named its node already.
class NodeError : public Error {
public:
    using Error::Error;
};

bool is_one_of(const Node& node, std::initializer_list<std::string_view> operations) {
    return std::ranges::count(operations, std::string_view(node.operation)) > 0;
}

/// For each node, whether some convolution depends on it or is it. One that follows a Softmax does not count:
/// it takes the mean of a box side's distribution, and belongs to the tail.
std::vector<bool> find_body(const std::vector<Node>& nodes) {
    std::vector<bool> in_body(nodes.size());
    std::set<std::string_view> distributions, needed;
    for (size_t i = 0; i < nodes.size(); ++i) {
        const Node& node = nodes[i];
        const bool reads_one = !node.inputs.empty() && distributions.contains(node.inputs[0]);
        if (node.operation == "Softmax" || (reads_one && is_one_of(node, {"Transpose", "Reshape", "Cast"})))
            distributions.insert(node.outputs.begin(), node.outputs.end());
        in_body[i] = node.operation == "Conv" && !reads_one;
    }
    for (size_t i = nodes.size(); i-- > 0;) {
        const Node& node = nodes[i];
        for (const std::string& name : node.outputs)
            in_body[i] = in_body[i] || (!name.empty() && needed.contains(name));
        if (in_body[i] && node.operation != "Shape") needed.insert(node.inputs.begin(), node.inputs.end());
    }
    return in_body;
}

void add_source(std::vector<int>& sources, int layer) {
    if (std::ranges::count(sources, layer) == 0) sources.push_back(layer);
}

class Tracer {
public:
    Tracer(const Document& document, Shape input, int64_t images) : document_(document), images_(images) {
        plan_.input = input;
        for (const auto& [name, array] : document.initializers) {
            // The document outlives the tracer, so this pointer owns nothing.
            define(name, {Kind::constant, std::shared_ptr<const Array>(std::shared_ptr<void>(), &array)});
        }
        define(document.inputs.at(0).name, as_value(plan_.whole(kNetworkInput)));
    }

    TracedGraph trace(StopToken stop) {
        const std::vector<bool> in_body = find_body(document_.nodes);
        for (size_t i = 0; i < in_body.size(); ++i) {
            if (stop.requested()) throw ImportStopped("the import was stopped");
            const Node& node = document_.nodes[i];
            try {
                visit(node, in_body[i]);
            } catch (const NodeError&) {
                throw;
            } catch (const Error& error) {
                fail("{}: {}", describe(node), error.what());
            }
        }
        TracedGraph graph;
        for (const std::string& name : document_.outputs) {
            // Some exports add the heads' raw maps, which have more axes.
            const Traced& output = *find(name);
            if (output.kind != Kind::trial || output.array->shape.size() != 3) continue;
            graph.outputs.push_back(*keep(*output.array));
            for (const int layer : output.sources) add_source(graph.sources, layer);
        }
        graph.body = std::move(plan_);
        return graph;
    }

private:
    static Traced as_value(View view) { return {Kind::map, nullptr, std::move(view)}; }

    void define(const std::string& name, Traced value) {
        values_[name] = std::make_shared<Traced>(std::move(value));
    }

    const std::shared_ptr<Traced>& find(const std::string& name) const {
        const auto found = values_.find(name);
        if (found == values_.end())
            fail("the value '{}' comes from no earlier node, so the file is damaged", name);
        return found->second;
    }

    void charge(size_t values) {
        spent_ += values;
        if (spent_ > kMaxValues)
            fail("the graph is too large to follow. Export with a batch of 1, at a smaller size.");
    }

    std::shared_ptr<const Array> keep(Array array) {
        charge(array.count());
        return std::make_shared<const Array>(std::move(array));
    }

    Integers shape_of(const Traced& value) const {
        if (!value.has_view()) return value.array->shape;
        const Shape shape = plan_.shape_of(value.view);
        return {images_, shape.channels, shape.height, shape.width};
    }

    /// With the constant operands, and null for the others.
    Call call_of(const Node& node, const Operands& operands) const {
        Call call{node, document_.operator_set};
        for (const Traced* operand : operands)
            call.inputs.push_back(operand != nullptr && operand->kind == Kind::constant ? operand->array.get()
                                                                                        : nullptr);
        return call;
    }

    void visit(const Node& node, bool in_body) {
        if (node.outputs.empty()) fail("it has no output");
        Operands operands, variables;
        for (const std::string& name : node.inputs) {
            operands.push_back(name.empty() ? nullptr : find(name).get());
            if (!name.empty() && operands.back()->kind != Kind::constant)
                variables.push_back(operands.back());
        }
        if (node.operation == "Constant") return compute(node, {});
        if (operands.empty() || operands[0] == nullptr) fail("it has no input");
        Traced& first = *operands[0];
        const std::string& output = node.outputs[0];

        if (node.operation == "Shape")
            return define(output, {Kind::constant, keep(shape_operator(node, shape_of(first)))});
        if (node.operation == "CastLike" && operands.size() == 2 && first.kind == Kind::constant &&
            !variables.empty())
            return cast_to_float(node, first);
        const bool keeps_floats = node.operation == "CastLike" ||
                                  (node.operation == "Cast" && is_float_type(node.integer("to", 0)));
        if (is_one_of(node, {"Identity", "Dropout"}) || (keeps_floats && first.has_view())) {
            values_[output] = find(node.inputs[0]);
            return;
        }
        if (!in_body || variables.empty() || !visit_body(node, operands, variables)) compute(node, operands);
    }

    /// Whatever depends on the image is a float.
    void cast_to_float(const Node& node, const Traced& constant) {
        const Array like = make_array({}, true);
        const Call call{node, document_.operator_set, {constant.array.get(), &like}};
        define(node.outputs[0], {Kind::constant, keep(std::move(evaluate(call)[0]))});
    }

    /// False if the node is no layer by itself.
    bool visit_body(const Node& node, const Operands& operands, const Operands& variables) {
        Call call = call_of(node, operands);
        const auto result_is = [&](View view) {
            define(node.outputs[0], as_value(std::move(view)));
            return true;
        };
        if (is_layer_operator(node)) {
            if (variables != Operands{operands[0]}) fail("all its inputs but the first must be constants");
            if (node.operation == "Conv") charge(call.input(1).count() / 2);
            const std::optional<View> focused = add_focus(call, *operands[0]);
            return result_is(focused ? *focused : add_layer(plan_, call, resolve(*operands[0])));
        }
        if (std::ranges::none_of(variables, &Traced::has_view)) return false;
        if (is_one_of(node, {"Split", "Slice"}))
            return variables == Operands{operands[0]} && take_channels(call, *operands[0]);
        if (node.operation == "Concat") {
            if (variables != operands || resolve_axis(node.integer("axis", 1), 4) != 1) return false;
            std::vector<View> views;
            for (Traced* part : operands) views.push_back(resolve(*part));
            return result_is(plan_.join(views));
        }
        if (kind_of(node) != OperatorKind::elementwise) return false;
        if (extend_curve(call, operands)) return true;
        if (operands.size() != 2 || operands[1] == nullptr) return false;
        const std::optional<View> view = variables.size() == 2
                                             ? add_combination(node, *operands[0], *operands[1])
                                             : add_per_channel(call, *variables[0]);
        return view && result_is(*view);
    }

    /// Runs the node on constants and trial values.
    void compute(const Node& node, const Operands& operands) {
        Call call = call_of(node, operands);
        Traced result{.origin = &node};
        std::vector<std::shared_ptr<const Array>> trial_arrays;
        for (size_t i = 0; i < operands.size(); ++i) {
            Traced* operand = operands[i];
            if (operand == nullptr || operand->kind == Kind::constant) continue;
            result.kind = Kind::trial;
            if (operand->has_view()) {
                const View& view = resolve(*operand);
                call.inputs[i] = trial_arrays.emplace_back(keep(trial_array(plan_, view, images_))).get();
                for (const Piece& piece : view) add_source(result.sources, piece.layer);
            } else {
                call.inputs[i] = operand->array.get();
                for (const int layer : operand->sources) add_source(result.sources, layer);
                if (kind_of(*operand->origin) != OperatorKind::movement) result.origin = operand->origin;
            }
        }
        std::vector<Array> arrays = evaluate(call);
        for (size_t i = 0; i < arrays.size(); ++i) {
            result.array = keep(std::move(arrays[i]));
            define(node.outputs[i], result);
        }
    }

    /// Makes a curve or a trial into the layer that explains it.
    const View& resolve(Traced& value) {
        if (value.kind == Kind::map) return value.view;
        std::optional<View> view;
        if (value.kind == Kind::curve) {
            view = add_curve(plan_, value.view, *value.array);
        } else if (kind_of(*value.origin) != OperatorKind::movement) {
            view = add_attention(plan_, {*value.array, value.sources});
        } else if (const auto order = find_rearrangement(plan_, {*value.array, value.sources});
                   order && order->block == 1) {
            std::vector<int> channels;
            for (const Rearrangement::Tap& tap : order->taps) channels.push_back(tap.channel);
            view = select_channels(order->source, channels);
        }
        if (!view) {
            throw NodeError(fmt::format("{}: Stoker has no {} that does what it does here",
                                        describe(*value.origin),
                                        value.kind == Kind::curve ? "activation" : "layer"));
        }
        value = as_value(std::move(*view));
        return value.view;
    }

    /// A convolution on blocks of pixels that were turned into channels is a wider one on the pixels.
    std::optional<View> add_focus(const Call& call, const Traced& x) {
        if (call.node.operation != "Conv" || x.kind != Kind::trial) return std::nullopt;
        const std::optional<Rearrangement> order = find_rearrangement(plan_, {*x.array, x.sources});
        if (!order || order->block == 1) return std::nullopt;
        const ImportedConvolution c = read_convolution(call, {static_cast<int>(order->taps.size()), 1, 1});
        if (c.groups != 1 || c.dilation != 1) return std::nullopt;
        return add_convolution(plan_, call.node,
                               undo_rearrangement(c, *order, plan_.shape_of(order->source).channels),
                               order->source);
    }

    /// A Split or a Slice along the channels is run on their numbers.
    bool take_channels(Call& call, Traced& x) {
        const Node& node = call.node;
        const Integers axes =
            node.operation == "Split" ? Integers{node.integer("axis", 0)} : call.list(3, "axes");
        if (axes.size() != 1 || resolve_axis(axes[0], 4) != 1) return false;
        const View view = resolve(x);
        Array numbers = make_array({1, plan_.shape_of(view).channels, 1, 1}, false);
        charge(numbers.count() * node.outputs.size());
        std::iota(numbers.integers.begin(), numbers.integers.end(), 0);
        call.inputs[0] = &numbers;
        const std::vector<Array> parts = evaluate(call);
        for (size_t i = 0; i < parts.size(); ++i) {
            const std::vector<int> channels(parts[i].integers.begin(), parts[i].integers.end());
            define(node.outputs[i], as_value(select_channels(view, channels)));
        }
        return true;
    }

    /// True if the operands are single numbers and functions of one and the same map.
    bool extend_curve(Call call, const Operands& operands) {
        const Array points = curve_points();
        const View* view = nullptr;
        for (size_t i = 0; i < operands.size(); ++i) {
            const Traced* operand = operands[i];
            if (operand == nullptr || (call.has(i) && call.input(i).count() == 1)) continue;
            if (!operand->has_view() || (view != nullptr && *view != operand->view)) return false;
            view = &operand->view;
            call.inputs[i] = operand->kind == Kind::curve ? operand->array.get() : &points;
        }
        define(call.node.outputs[0],
               {Kind::curve, keep(std::move(evaluate(call)[0])), *view, {}, &call.node});
        return true;
    }

    /// Arithmetic with a constant for each channel.
    std::optional<View> add_per_channel(Call call, Traced& x) {
        const size_t variable = call.has(0) ? 1 : 0;
        const Integers shape = {1, shape_of(x)[1], 1, 1};
        const bool is_affine =
            is_one_of(call.node, {"Add", "Sub", "Mul"}) || (call.node.operation == "Div" && variable == 0);
        if (!is_affine || broadcast_shape(shape, call.input(1 - variable).shape) != shape)
            return std::nullopt;
        const auto results_at = [&](float value) {
            Array operand = make_array(shape, true);
            std::ranges::fill(operand.floats, value);
            call.inputs[variable] = &operand;
            return evaluate(call)[0].floats;
        };
        constexpr float kFar = 1024;
        std::vector<float> shift = results_at(0), scale = results_at(kFar);
        if (std::ssize(scale) != shape[1]) return std::nullopt;
        for (size_t c = 0; c < scale.size(); ++c) scale[c] = (scale[c] - shift[c]) / kFar;
        return plan_.add_affine(resolve(x), std::move(scale), std::move(shift), false);
    }

    /// The sum or the product of two maps.
    std::optional<View> add_combination(const Node& node, Traced& left, Traced& right) {
        if (!is_one_of(node, {"Add", "Mul"})) return std::nullopt;
        // The smaller one is a gate, and comes first.
        View first = resolve(left), second = resolve(right);
        if (plan_.shape_of(first).count() > plan_.shape_of(second).count()) std::swap(first, second);
        const Shape gate = plan_.shape_of(first), shape = plan_.shape_of(second);
        PlannedLayer layer{.inputs = {first, second}, .shape = shape, .activation = Activation::linear};
        if (gate == shape) {
            layer.section = node.operation == "Add" ? "shortcut" : "sam";
        } else if (node.operation == "Mul" &&
                   (gate == Shape{shape.channels, 1, 1} || gate == Shape{1, shape.height, shape.width})) {
            layer.section = "scale_channels";
            if (gate.channels != shape.channels) layer.keys.emplace_back("scale_wh", "1");
        } else {
            return std::nullopt;
        }
        return plan_.add(std::move(layer));
    }

    const Document& document_;
    int64_t images_;
    Plan plan_;
    std::map<std::string, std::shared_ptr<Traced>> values_;
    size_t spent_ = 0;
};

}  // namespace

bool can_trace(const Node& node) {
    return kind_of(node) != OperatorKind::unknown || is_layer_operator(node) ||
           (node.domain.empty() && is_one_of(node, {"Shape", "Identity", "Dropout"}));
}

std::string describe(const Node& node) {
    const std::string& name = node.name.empty() && !node.outputs.empty() ? node.outputs[0] : node.name;
    return fmt::format("the {}{}{} node '{}'", node.domain, node.domain.empty() ? "" : ".", node.operation,
                       name);
}

TracedGraph trace_graph(const Document& document, Shape input, int64_t images, StopToken stop) {
    return Tracer(document, input, images).trace(stop);
}

}  // namespace stoker::onnx
