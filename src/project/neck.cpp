#include "project/neck.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>

#include "project/cfg_editor.h"
#include "stoker/base/text.h"
#include "stoker/base/unicode.h"
#include "stoker/model/convolution_layer.h"

namespace stoker {
namespace {

constexpr size_t kNet = 0;

Model parse_template(const Template& source) {
    Diagnostics diagnostics;
    Model model = parse_model(source.text, source.file, diagnostics);
    if (diagnostics.has_errors()) diagnostics.report();
    return model;
}

int stride_of(const Model& model, int layer) {
    const int cells = model.shape_of(layer).width;
    return (model.net.width + cells / 2) / cells;
}

/// The lines of the sections from `first` up to `end`, with the comments above each.
std::vector<std::string_view> lines_of_sections(std::string_view text, size_t first, size_t end) {
    std::vector<std::string_view> lines, above;
    size_t sections = 0;
    for (const std::string_view line : split(text, '\n')) {
        above.push_back(line);
        if (trim(line).empty() || trim(line).starts_with('#')) continue;
        if (trim(line).starts_with('[')) ++sections;
        if (sections > first && sections <= end) lines.insert(lines.end(), above.begin(), above.end());
        above.clear();
    }
    return lines;
}

bool gives_layer_number(std::string_view line) {
    return line.starts_with("# ") && line.size() > 2 &&
           std::isdigit(static_cast<unsigned char>(line[2])) != 0;
}

}  // namespace

int backbone_layers(const Template& source) {
    int sections = 0;
    for (const std::string_view line : split(source.text, '\n')) {
        if (trim(line) == "# neck") return std::max(sections - 1, 0);
        if (trim(line).starts_with('[')) ++sections;
    }
    return 0;
}

bool has_backbone(const Template& source, const Model& backbone) {
    const int layers = backbone_layers(source);
    if (layers == 0 || layers > std::ssize(backbone.layers)) return false;
    const Model model = parse_template(source);
    const auto is_alike = [](const Layer& ours, const Layer& theirs) {
        const auto *a = ours.as<ConvolutionLayer>(), *b = theirs.as<ConvolutionLayer>();
        return std::string_view(ours.name) == theirs.name && ours.inputs == theirs.inputs &&
               ours.kind->window() == theirs.kind->window() &&
               std::ranges::equal(ours.parameters, theirs.parameters, {}, &ParameterArray::count,
                                  &ParameterArray::count) &&
               (a == nullptr || b == nullptr || (a->activation == b->activation && a->padding == b->padding));
    };
    return std::ranges::equal(std::span(model.layers).first(layers), std::span(backbone.layers).first(layers),
                              is_alike);
}

Template with_backbone(const Template& source, const ImportedNetwork& backbone) {
    const Model model = parse_template(source);
    const int old_layers = backbone_layers(source);
    const auto stage_for = [&](int layer) {
        const int stride = stride_of(model, layer);
        const auto stage = std::ranges::find(backbone.stage_ends, stride, &StageEnd::stride);
        if (stage == backbone.stage_ends.end()) {
            fail(
                "{}: it has no stage with a stride of {}, which the neck of {} reads. Give another backbone.",
                backbone.origin.source, stride, source.name);
        }
        return stage->layer;
    };
    const int layers = stage_for(old_layers - 1) + 1;

    CfgEditor editor(source.text);
    Diagnostics reported;
    const std::vector<Section> sections = parse_cfg(source.text, source.file, reported);
    for (int layer = old_layers; layer + 1 < std::ssize(sections); ++layer) {
        SectionReader keys(sections[layer + 1], reported);
        for (const char* key : {"layers", "from", "share_index"}) {
            std::vector<int> references = keys.integers(key);
            for (int& reference : references) {
                const int read = reference < 0 ? layer + reference : reference;
                reference = read < old_layers ? stage_for(read) : read - layer;
            }
            if (!references.empty())
                editor.set(layer + 1, key, fmt::format("{}", fmt::join(references, ",")));
        }
    }
    const FineTuneSettings& tuning = model.net.fine_tune;
    if (tuning.backbone > 0) editor.set(kNet, "backbone", std::to_string(layers));
    if (tuning.frozen_layers > 0) {
        // The same depth, in whole stages.
        const int stride = stride_of(model, std::min(tuning.frozen_layers, old_layers) - 1);
        int frozen = 0;
        for (const StageEnd& stage : backbone.stage_ends) {
            if (stage.stride <= stride) frozen = stage.layer + 1;
        }
        editor.set(kNet, "frozen_layers", std::to_string(frozen));
    }

    const std::string edited = editor.text();
    std::vector<std::string_view> net = lines_of_sections(edited, 0, 1),
                                  neck = lines_of_sections(edited, old_layers + 1, sections.size());
    net.erase(net.begin(),
              std::ranges::find_if(net, [](std::string_view line) { return trim(line).starts_with('['); }));
    std::erase_if(net, [](std::string_view line) { return trim(line).starts_with("# backbone:"); });
    std::erase_if(neck, gives_layer_number);
    return {.name = source.name,
            .file = fmt::format("{} on {}", source.file, backbone.origin.source),
            .text = fmt::format("# backbone: {}\n\n{}\n{}\n{}\n", escape_controls(backbone.origin.source),
                                fmt::join(net, "\n"),
                                fmt::join(lines_of_sections(backbone.cfg, 1, layers + 1), "\n"),
                                fmt::join(neck, "\n")),
            .is_shipped_graft = source.shipped};
}

std::vector<StageEnd> find_stage_ends(const Model& backbone, std::string_view cfg) {
    std::vector<StageEnd> ends;
    for (int stride = 2; stride <= 64; stride *= 2) {
        // A block may widen its input before it halves it, so the last layer is only second best.
        int end = -1;
        for (int layer = 0; layer < std::ssize(backbone.layers); ++layer) {
            if (stride_of(backbone, layer) != stride) continue;
            end = layer;
            if (cfg.find(fmt::format("# Layer {} ends stride {}.", layer, stride)) != std::string_view::npos)
                break;
        }
        if (end >= 0) ends.push_back({end, stride, backbone.shape_of(end).channels});
    }
    return ends;
}

}  // namespace stoker
