#include "project/template.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <optional>
#include <string_view>

#include "project/cfg_editor.h"
#include "stoker/base/path_finder.h"
#include "stoker/base/text.h"
#include "stoker/config/shipped.h"

namespace stoker {
namespace {

/// With as many classes as its layers make, whatever its heads say. Empty if it still has a fault.
std::vector<HeadLayer> head_layers_as_fed(const Template& source) {
    Diagnostics as_written, as_fed;
    const Model written = parse_model(source.text, source.file, as_written);
    if (!as_written.has_errors()) return find_head_layers(written);
    CfgEditor editor(source.text);
    for (size_t h = 0; h < written.heads.size(); ++h) {
        const Head& head = written.head(h);
        const int channels = written.shape_of(written.heads[h] - 1).channels - head.channels_for(0);
        const int per_class = head.channels_for(1) - head.channels_for(0);
        if (per_class > 0) editor.set(written.heads[h] + 1, "classes", std::to_string(channels / per_class));
    }
    const Model fed = parse_model(editor.text(), source.file, as_fed);
    return as_fed.has_errors() ? std::vector<HeadLayer>() : find_head_layers(fed);
}

}  // namespace

Template Template::find(const std::string& model) {
    const Path path = expand_home(model);
    const bool is_cfg = extension_of(path) == ".cfg";
    const std::string name = to_text(is_cfg ? path.stem() : path.filename());
    if (path_exists(path) && !is_folder(path)) return {name, model, read_text(path)};
    const std::string file = fmt::format("cfg/{}.cfg", name);
    if (const auto text = shipped_file(file); text && (!path.has_parent_path() || model == file)) {
        return {name, file, normalize_text(*text), true};
    }
    const std::vector<std::string> models = shipped_models();
    const std::optional<std::string> meant = nearest_word(model, models);
    throw UsageError(fmt::format("-model {} is neither a file nor one of {}.{}", model,
                                 fmt::join(models, ", "),
                                 meant ? fmt::format(" Did you mean {}?", *meant) : ""));
}

std::string Template::backbone() const {
    constexpr std::string_view kMark = "# backbone:";
    const std::vector<std::string_view> lines = split(text, '\n');
    // Other cfgs may have such a comment too, for people to read.
    if (std::ranges::none_of(lines, [](std::string_view line) { return trim(line) == "# neck"; })) return "";
    for (const std::string_view line : lines) {
        if (trim(line).starts_with('[')) break;
        if (trim(line).starts_with(kMark)) return std::string(trim(trim(line).substr(kMark.size())));
    }
    return "";
}

std::vector<HeadSection> find_heads(const Template& source) {
    Diagnostics diagnostics;
    const std::vector<Section> sections = parse_cfg(source.text, source.file, diagnostics);
    const std::vector<HeadLayer> head_layers = head_layers_as_fed(source);
    std::vector<HeadSection> heads;
    size_t convolution = 0;
    for (size_t i = 0; i < sections.size(); ++i) {
        const std::string& name = sections[i].name;
        if (name == "convolutional" || name == "conv") convolution = i;
        const HeadTraits* traits = find_head_traits(name);
        if (convolution == 0 || traits == nullptr) continue;
        SectionReader keys(sections[i], diagnostics);
        const std::vector<int> mask = keys.integers("mask");
        HeadSection head{.section = i,
                         .traits = *traits,
                         .anchors = mask.empty() ? keys.integer("num", 1, {1, kMaxAnchors})
                                                 : static_cast<int>(mask.size()),
                         .first_anchor = mask.empty() ? 0 : mask.front()};
        for (const HeadLayer& layer : head_layers) {
            if (layer.head == heads.size())
                head.feeders.push_back({static_cast<size_t>(layer.layer) + 1, layer});
        }
        if (head_layers.empty() && traits->has_anchors) {
            const HeadLayer usual{
                .per_anchor = true, .fixed_rows = traits->box_channels, .rows_per_class = 1};
            head.feeders.push_back({convolution, usual});
        }
        heads.push_back(std::move(head));
    }
    if (heads.empty())
        diagnostics.error({source.file}, "this is no detector's cfg: it has no head, such as [yolo]");
    if (diagnostics.has_errors()) diagnostics.report();  // the project's own cfg gives the warnings
    return heads;
}

}  // namespace stoker
