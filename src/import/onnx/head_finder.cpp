#include "import/onnx/head_finder.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <utility>

#include "import/onnx/recognition.h"
#include "stoker/base/error.h"
#include "stoker/math/anchor_head.h"

namespace stoker::onnx {
namespace {

constexpr int kBoxColumns = 4;

/// The convolutions that feed one head.
struct Scale {
    View view;
    Shape shape;
    size_t cells_before = 0;   ///< In the outputs.
    std::vector<float> trial;  ///< [rows][columns][channels]

    int cells() const { return shape.height * shape.width; }
};

/// From the finest on.
std::vector<Scale> find_scales(const TracedGraph& graph) {
    const Plan& plan = graph.body;
    std::vector<Scale> scales;
    for (const int layer : graph.sources) {
        if (layer == kNetworkInput || !plan.layers[layer].convolution) return {};
        const Shape shape = plan.shape_of(layer);
        const auto scale = std::ranges::find_if(scales, [&](const Scale& other) {
            return other.shape.height == shape.height && other.shape.width == shape.width;
        });
        if (scale == scales.end()) {
            scales.push_back({plan.whole(layer), shape});
        } else {
            scale->view = plan.join({scale->view, plan.whole(layer)});
            scale->shape = plan.shape_of(scale->view);
        }
    }
    size_t cells = 0;
    for (Scale& scale : scales) {
        scale.cells_before = std::exchange(cells, cells + scale.cells());
        const Array planes = trial_array(plan, scale.view, 1);
        const size_t channels = scale.shape.channels, count = scale.cells();
        scale.trial.resize(planes.count());
        for (size_t i = 0; i < planes.count(); ++i)
            scale.trial[i % count * channels + i / count] = planes.floats[i];
    }
    std::ranges::stable_sort(scales, std::ranges::greater(), &Scale::cells);
    return scales;
}

/// The first image's outputs side by side, with a row for each box.
struct Table {
    size_t rows = 0, columns = 0;
    std::vector<float> values;

    const float* row(size_t index) const { return &values[index * columns]; }
};

/// Empty if the outputs differ in length along `row_axis`.
Table make_table(const std::vector<Array>& outputs, size_t row_axis) {
    const size_t column_axis = 3 - row_axis;
    Table table{static_cast<size_t>(outputs[0].shape[row_axis])};
    for (const Array& output : outputs) {
        if (output.floats.empty() || output.shape[row_axis] != outputs[0].shape[row_axis]) return {};
        table.columns += output.shape[column_axis];
    }
    table.values.reserve(table.rows * table.columns);
    for (size_t row = 0; row < table.rows; ++row) {
        for (const Array& output : outputs) {
            const size_t width = output.shape[column_axis];
            for (size_t i = 0; i < width; ++i)
                table.values.push_back(output.floats[row_axis == 1 ? row * width + i : i * table.rows + row]);
        }
    }
    return table;
}

enum class BoxForm {
    centre_in_pixels,
    centre_in_fractions,
    corners_in_pixels,
    corners_in_fractions,
    /// As the convolutions give it. YOLOX leaves the decoding to its callers.
    raw,
};

/// One guess at what the heads are, and at how the outputs show their boxes.
struct Reading {
    HeadFamily family = HeadFamily::distances;
    int classes = 0;
    bool has_objectness = false;
    /// The objectness has a column, and is not yet a factor of the scores.
    bool shows_objectness = false;
    int slots = 1;  ///< Boxes for each cell.
    bool new_coords = false;
    /// Within a scale, the rows go by anchor and then by cell.
    bool by_anchor = false;
    BoxForm form = BoxForm::centre_in_pixels;
};

/// Those that fit the numbers of channels, boxes and columns.
std::vector<Reading> possible_readings(int channels, int slots, int columns, bool is_one_output) {
    std::vector<Reading> readings;
    const auto add_forms = [&](Reading reading) {
        using enum BoxForm;
        for (const BoxForm form :
             {centre_in_pixels, centre_in_fractions, corners_in_pixels, corners_in_fractions}) {
            reading.form = form;
            readings.push_back(reading);
        }
    };
    for (const auto& [has, shows] :
         {std::pair(false, false), std::pair(true, true), std::pair(true, false)}) {
        const int classes = columns - kBoxColumns - (shows ? 1 : 0);
        const int box_channels = channels / slots - classes - (has ? 1 : 0);
        if (classes < 1 || channels % slots != 0 || box_channels < 4 || box_channels % 4 != 0) continue;
        Reading reading{HeadFamily::distances, classes, has, shows, slots};
        if (slots == 1) add_forms(reading);
        if (box_channels != 4) continue;
        reading.family = HeadFamily::centre;
        // No number tells a column of objectness from one more class. In YOLOX's one output, it is the
        // former.
        if (slots == 1 && (has || !is_one_output)) add_forms(reading);
        if (slots == 1 && shows) readings.emplace_back(reading).form = BoxForm::raw;
        reading.family = HeadFamily::anchors;
        for (int variant = 0; has && variant < 4; ++variant) {
            reading.new_coords = variant % 2 == 0;
            reading.by_anchor = variant < 2;
            add_forms(reading);
        }
    }
    return readings;
}

/// A reading, applied to the outputs.
class Hypothesis {
public:
    Hypothesis(const Reading& reading, const Table& table, const std::vector<Scale>& scales, Shape input)
        : reading_(reading), table_(table), scales_(scales), input_(input) {}

    const char* section() const { return reading_.family == HeadFamily::anchors ? "yolo" : "detect"; }

    CfgKeys keys(size_t scale) const {
        CfgKeys keys = {{"classes", std::to_string(reading_.classes)}};
        if (reading_.family == HeadFamily::anchors) {
            add_anchor_keys(scale, keys);
            return keys;
        }
        const int box_channels =
            scales_[scale].shape.channels - reading_.classes - (reading_.has_objectness ? 1 : 0);
        if (reading_.family == HeadFamily::centre) keys.emplace_back("box_coding", "centre");
        keys.emplace_back("reg_max", std::to_string(box_channels / 4));
        if (reading_.has_objectness) keys.emplace_back("objectness", "1");
        return keys;
    }

    /// The coarsest scale comes first, as it refutes a wrong reading at the least cost.
    bool holds() const {
        for (size_t scale = scales_.size(); scale-- > 0;) {
            if (!holds_on(scale)) return false;
        }
        return true;
    }

private:
    /// `slot` counts as our heads do: by cell, and then by anchor.
    const float* row_of(const Scale& scale, size_t slot) const {
        const size_t slots = reading_.slots;
        return table_.row(scale.cells_before * slots +
                          (reading_.by_anchor ? slot % slots * scale.cells() + slot / slots : slot));
    }

    const float* trial_of(const Scale& scale, size_t slot) const {
        return &scale.trial[slot * (scale.shape.channels / reading_.slots)];
    }

    Box in_pixels(const Box& box) const {
        const auto width = static_cast<float>(input_.width), height = static_cast<float>(input_.height);
        return {box.x * width, box.y * height, box.w * width, box.h * height};
    }

    /// In pixels. A box that is turned inside out is as good as an empty one.
    Box box_in(const float* row) const {
        using enum BoxForm;
        const BoxForm form = reading_.form;
        Box box{row[0], row[1], row[2], row[3]};
        if (form == corners_in_pixels || form == corners_in_fractions)
            box = {(row[0] + row[2]) / 2, (row[1] + row[3]) / 2, row[2] - row[0], row[3] - row[1]};
        box.w = std::max(box.w, 0.F);
        box.h = std::max(box.h, 0.F);
        return form == centre_in_fractions || form == corners_in_fractions ? in_pixels(box) : box;
    }

    /// The anchors and scale_x_y are solved for, from each scale's first cell.
    void add_anchor_keys(size_t own, CfgKeys& keys) const {
        const auto factor = [&](float raw) {
            return reading_.new_coords ? 4 * logistic(raw) * logistic(raw) : std::exp(raw);
        };
        std::vector<std::string> anchors;
        std::vector<size_t> mask;
        float widest = 0, scale_x_y = 1;
        for (const Scale& scale : scales_) {
            for (int slot = 0; slot < reading_.slots; ++slot) {
                const Box box = box_in(row_of(scale, slot));
                const float* raw = trial_of(scale, slot);
                anchors.push_back(
                    fmt::format("{:.6g},{:.6g}", box.w / factor(raw[kBoxW]), box.h / factor(raw[kBoxH])));
                if (&scale != &scales_[own]) continue;
                mask.push_back(anchors.size() - 1);
                if (const float offset = logistic(raw[kBoxX]) - 0.5F; std::abs(offset) > widest) {
                    widest = std::abs(offset);
                    scale_x_y = (box.x * scale.shape.width / input_.width - 0.5F) / offset;
                }
            }
        }
        keys.emplace_back("anchors", fmt::format("{}", fmt::join(anchors, ", ")));
        keys.emplace_back("num", std::to_string(anchors.size()));
        keys.emplace_back("mask", fmt::format("{}", fmt::join(mask, ",")));
        if (reading_.new_coords) keys.emplace_back("new_coords", "1");
        keys.emplace_back("scale_x_y", fmt::format("{:.4g}", scale_x_y));
    }

    /// Every claim that our head makes of the trial values. There are none if it refuses its keys.
    std::vector<Candidate> decode(size_t index) const {
        const Scale& scale = scales_[index];
        std::string cfg = fmt::format(
            "[net]\nwidth={}\nheight={}\nchannels=1\n[convolutional]\nfilters={}\nactivation={}\n[{}]\n",
            input_.width, input_.height, scale.shape.channels, reading_.new_coords ? "logistic" : "linear",
            section());
        for (const auto& [key, value] : keys(index)) cfg += fmt::format("{}={}\n", key, value);
        Diagnostics diagnostics;
        const Model model = parse_model(cfg, "head", diagnostics, {CfgUse::detection});
        if (diagnostics.has_errors()) return {};

        std::vector<float> values = scale.trial;
        if (reading_.new_coords)
            std::ranges::transform(values, values.begin(), [](float x) { return logistic(x); });
        std::vector<Candidate> claims;
        model.head(0).decode({scale.shape.width, scale.shape.height, input_.width, input_.height},
                             values.data(), 0, claims);
        return claims;
    }

    bool has_same_box(const Scale& scale, const Candidate& claim) const {
        const float* row = row_of(scale, claim.place);
        if (reading_.form == BoxForm::raw)
            return std::equal(row, row + kBoxColumns, trial_of(scale, claim.place));
        const Box ours = in_pixels(claim.box), theirs = box_in(row);
        const float error = std::abs(ours.x - theirs.x) + std::abs(ours.y - theirs.y) +
                            std::abs(ours.w - theirs.w) + std::abs(ours.h - theirs.h);
        return error <= 0.02F + 1e-4F * (ours.w + ours.h);
    }

    bool has_same_score(const Scale& scale, const Candidate& claim) const {
        const float* scores = row_of(scale, claim.place) + kBoxColumns;
        const float theirs =
            reading_.shows_objectness ? scores[0] * scores[1 + claim.class_id] : scores[claim.class_id];
        return std::abs(claim.score - theirs) <= 1e-4F;
    }

    bool holds_on(size_t index) const {
        const Scale& scale = scales_[index];
        const std::vector<Candidate> claims = decode(index);
        return claims.size() == static_cast<size_t>(scale.cells()) * reading_.slots * reading_.classes &&
               std::ranges::all_of(claims, [&](const Candidate& claim) {
                   return has_same_score(scale, claim) && (claim.class_id > 0 || has_same_box(scale, claim));
               });
    }

    Reading reading_;
    const Table& table_;
    const std::vector<Scale>& scales_;
    Shape input_;
};

void add_head(Plan& plan, const Scale& scale, const char* section, CfgKeys keys, bool new_coords) {
    View input = plan.join_siblings(scale.view);
    for (const Piece& piece : input) plan.layers[piece.layer].wants_batch_norm = false;
    if (new_coords) input = plan.add_activation(input, Activation::logistic);
    plan.heads.push_back(
        plan.add({.section = section, .inputs = {input}, .shape = scale.shape, .keys = std::move(keys)})[0]
            .layer);
}

[[noreturn]] void refuse(const std::vector<Array>& outputs) {
    std::vector<std::string> shapes;
    shapes.reserve(outputs.size());
    for (const Array& output : outputs) shapes.push_back(fmt::format("{}", fmt::join(output.shape, "x")));
    fail(
        "{}. Stoker imports detectors such as YOLOX, YOLOv5, YOLOv8 and YOLO11, as their authors' scripts "
        "export "
        "them, and no models that classify, segment, or find poses or oriented boxes.",
        shapes.empty() ? "none of its outputs is a list of boxes"
                       : fmt::format("none of Stoker's heads gives the boxes and scores of its output ({})",
                                     fmt::join(shapes, " and ")));
}

}  // namespace

HeadFamily add_heads(TracedGraph& graph) {
    const std::vector<Scale> scales = find_scales(graph);
    const auto differs = [&](const Scale& scale) { return scale.shape.channels != scales[0].shape.channels; };
    if (scales.empty() || std::ranges::any_of(scales, differs)) refuse(graph.outputs);
    size_t cells = 0;
    for (const Scale& scale : scales) cells += scale.cells();

    for (const size_t row_axis : {1, 2}) {
        const Table table = make_table(graph.outputs, row_axis);
        const size_t slots = table.rows / cells;
        if (slots == 0 || slots > kMaxAnchors || table.rows % cells != 0) continue;
        for (const Reading& reading :
             possible_readings(scales[0].shape.channels, static_cast<int>(slots),
                               static_cast<int>(table.columns), graph.outputs.size() == 1)) {
            const Hypothesis hypothesis(reading, table, scales, graph.body.input);
            if (!hypothesis.holds()) continue;
            for (size_t i = 0; i < scales.size(); ++i)
                add_head(graph.body, scales[i], hypothesis.section(), hypothesis.keys(i), reading.new_coords);
            return reading.family;
        }
    }
    refuse(graph.outputs);
}

}  // namespace stoker::onnx
