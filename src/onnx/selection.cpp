#include "stoker/onnx/selection.h"

#include <numeric>
#include <vector>

namespace stoker::onnx {
namespace {

using Name = std::string;

/// The batch's claims by falling score, as many for each picture as the fullest one has. So the work depends
/// on what is found, and not on the number of slots. Counts and classes stay in integers throughout, since a
/// runtime may compute floats in 16 bits.
struct Claims {
    Name boxes;            ///< [batch][claims][4]
    Name scores, classes;  ///< [batch][claims]
};

class Selector {
public:
    Selector(Graph& graph, const SelectionRule& rule)
        : graph_(graph), rule_(rule), threshold_(graph.scalar(rule.score_above)), zero_(graph.scalar(0)) {}

    Claims rank(const Name& boxes, const Name& scores) {
        // The surest claims are all on the surest slots, which spares sorting the others.
        const Ranking slots =
            surest(graph_.node("ReduceMax", {scores}, {{"axes", Integers{2}}, {"keepdims", 0}}));
        const Name their_boxes = pick(boxes, slots.places), their_scores = pick(scores, slots.places);
        if (rule_.class_agnostic && rule_.nms_threshold > 0)
            return {their_boxes, slots.values,
                    graph_.node("ArgMax", {their_scores}, {{"axis", 2}, {"keepdims", 0}})};
        const Ranking claims = surest(graph_.reshape(their_scores, {Graph::kBatch, -1}));
        const Name classes = graph_.integer(rule_.classes), slot = apply("Div", claims.places, classes);
        return {pick(their_boxes, slot), claims.values,
                apply("Sub", claims.places, apply("Mul", slot, classes))};
    }

    /// The scores, with 0 for the claims that are suppressed.
    Name suppress(const Claims& claims) {
        if (rule_.nms_threshold <= 0) return claims.scores;
        return rule_.beta ? suppress_by_diou(claims, *rule_.beta) : suppress_by_iou(claims);
    }

    Selection finish(const Claims& claims, const Name& kept, const Name& extent) {
        const Name padded = graph_.node("Pad", {kept, graph_.integers({0, 0, 0, rule_.most_detections})});
        const Ranking best = top(padded, graph_.integers({rule_.most_detections}));
        const Name found = apply("Greater", best.values, threshold_);
        const Name places = graph_.node("Where", {found, best.places, graph_.integer(0)});

        const Name boxes = pick(claims.boxes, places), centres = graph_.slice(boxes, 2, 0, 2);
        const Name halves = graph_.times(graph_.slice(boxes, 2, 2, 4), 0.5F);
        const Name corners =
            graph_.concatenate({apply("Sub", centres, halves), apply("Add", centres, halves)}, 2);
        const Name inside = apply("Mul", graph_.node("Clip", {corners, zero_, graph_.scalar(1)}), extent);
        return {graph_.node("Where", {as_column(found), inside, zero_}),
                graph_.node("Where", {found, best.values, zero_}),
                graph_.cast(graph_.node("Where", {found, pick(claims.classes, places), graph_.integer(-1)}),
                            Type::i32),
                count(found)};
    }

private:
    struct Ranking {
        Name values, places;
    };

    Name apply(const char* operation, const Name& a, const Name& b) { return graph_.node(operation, {a, b}); }
    Name as_row(const Name& x) { return apply("Unsqueeze", x, graph_.integers({1})); }
    Name as_column(const Name& x) { return apply("Unsqueeze", x, graph_.integers({2})); }
    Name turned(const Name& column) {
        return graph_.node("Transpose", {column}, {{"perm", Integers{0, 2, 1}}});
    }

    /// Each picture's entries at its own places.
    Name pick(const Name& x, const Name& places) {
        return graph_.node("GatherND", {x, as_column(places)}, {{"batch_dims", 1}});
    }

    Name count(const Name& flags) {
        return graph_.node("ReduceSum", {graph_.cast(flags, Type::i32), graph_.integers({1})},
                           {{"keepdims", 0}});
    }

    Ranking top(const Name& values, const Name& how_many) {
        const std::vector<Name> outputs =
            graph_.node_with_outputs(2, "TopK", {values, how_many}, {{"axis", 1}});
        return {outputs[0], outputs[1]};
    }

    /// At least one, so that no tensor is empty.
    Ranking surest(const Name& scores) {
        const Name most =
            graph_.cast(graph_.node("ReduceMax", {count(apply("Greater", scores, threshold_))}), Type::i64);
        const Name some = apply("Max", most, graph_.integer(1));
        return top(scores, apply("Min", some, graph_.integer(rule_.most_claims)));
    }

    Name suppress_by_iou(const Claims& claims) {
        Name by_class = as_row(claims.scores);
        if (!rule_.class_agnostic) {
            Integers ids(rule_.classes);
            std::iota(ids.begin(), ids.end(), 0);
            const Name column = graph_.constant(Type::i64, ids, {rule_.classes, 1});
            by_class = graph_.node(
                "Where", {apply("Equal", as_row(claims.classes), column), by_class, graph_.scalar(-1)});
        }
        // Each row is a picture, a class and a claim.
        const Name rows = graph_.node(
            "NonMaxSuppression",
            {claims.boxes, by_class, graph_.integers({rule_.most_detections}),
             graph_.floats({&rule_.nms_threshold, 1}, {1}), graph_.floats({&rule_.score_above, 1}, {1})},
            {{"center_point_box", 1}});
        const Name places = graph_.node("Gather", {rows, graph_.integers({0, 2})}, {{"axis", 1}});
        return graph_.node("ScatterND", {apply("Mul", claims.scores, zero_), places,
                                         apply("GatherND", claims.scores, places)});
    }

    /// diou() of each pair: [batch][claims][claims].
    Name measure_pairs(const Name& boxes, float beta) {
        struct Axis {
            Name side, shared, outer_square, distance_square;
        };
        const auto along = [&](int axis) {
            const Name centre = graph_.slice(boxes, 2, axis, axis + 1),
                       side = graph_.slice(boxes, 2, axis + 2, axis + 3);
            const Name half = graph_.times(side, 0.5F);
            const Name low = apply("Sub", centre, half), high = apply("Add", centre, half);
            const Name other_low = turned(low), other_high = turned(high);
            const auto between = [&](const char* of_highs, const char* of_lows) {
                return graph_.node("Sub",
                                   {apply(of_highs, high, other_high), apply(of_lows, low, other_low)});
            };
            const Name outer = between("Max", "Min"), distance = apply("Sub", centre, turned(centre));
            return Axis{side, graph_.node("Relu", {between("Min", "Max")}), apply("Mul", outer, outer),
                        apply("Mul", distance, distance)};
        };
        const Axis x = along(0), y = along(1);
        const Name area = apply("Mul", x.side, y.side), shared = apply("Mul", x.shared, y.shared);
        const Name iou = apply("Div", shared, apply("Sub", apply("Add", area, turned(area)), shared));
        const Name apart = graph_.node("Div", {apply("Add", x.distance_square, y.distance_square),
                                               apply("Add", x.outer_square, y.outer_square)});
        return apply("Sub", iou, graph_.node("Pow", {apart, graph_.scalar(beta)}));
    }

    /// ONNX's own operator knows only the IoU. A claim stays unless a surer one that stays overlaps it.
    /// Applied to all at once, that rule settles at least one more in each round, and ends with greedy NMS's
    /// result (Cluster-NMS; Zheng et al., 2021).
    Name suppress_by_diou(const Claims& claims, float beta) {
        const Name length = apply("Gather", graph_.node("Shape", {claims.scores}), graph_.integer(1));
        const Name ranks = graph_.node("Range", {graph_.integer(0), length, graph_.integer(1)});
        Name may = apply("Less", graph_.reshape(ranks, {-1, 1}), ranks);
        if (!rule_.class_agnostic)
            may =
                apply("And", may, graph_.node("Equal", {as_column(claims.classes), as_row(claims.classes)}));
        const Name overlaps =
            graph_.node("Greater", {measure_pairs(claims.boxes, beta), graph_.scalar(rule_.nms_threshold)});
        const Name rivals = graph_.cast(apply("And", may, overlaps), Type::f32);
        const Name passing = graph_.cast(as_row(apply("Greater", claims.scores, threshold_)), Type::f32);

        const Integers shape{Graph::kBatch, 1, Graph::kClaims};
        Graph round;
        round.enter("round");
        round.input("round/number", {}, "", Type::i64);
        round.input("round/goes_on", {}, "", Type::boolean);
        round.input("round/staying", shape, "");
        const Name zero = round.scalar(0);
        const Name is_hit = round.node("Greater", {round.node("MatMul", {"round/staying", rivals}), zero});
        const Name next = round.node("Where", {is_hit, zero, passing});
        const Name change =
            round.node("ReduceMax", {round.node("Abs", {round.node("Sub", {next, "round/staying"})})},
                       {{"keepdims", 0}});
        round.result("round/has_changed", round.node("Greater", {change, zero}), {}, "", Type::boolean);
        round.result("round/next", next, shape, "");

        const Name staying =
            graph_.node("Loop",
                        {graph_.integer(rule_.most_claims),
                         graph_.constant(Type::boolean, std::vector<uint8_t>{1}, {}), passing},
                        {{"body", round.finish_body()}});
        return apply("Mul", claims.scores, graph_.reshape(staying, {Graph::kBatch, -1}));
    }

    Graph& graph_;
    const SelectionRule& rule_;
    Name threshold_, zero_;
};

}  // namespace

Selection select_detections(Graph& graph, const std::string& boxes, const std::string& scores,
                            const std::string& extent, const SelectionRule& rule) {
    Selector selector(graph, rule);
    const Claims claims = selector.rank(boxes, scores);
    return selector.finish(claims, selector.suppress(claims), extent);
}

}  // namespace stoker::onnx
