#include <optional>
#include <string>

#include "model/reading.h"
#include "stoker/model/convolution_layer.h"

namespace stoker {
namespace {

/// One head, and what feeds it.
struct HeadFit {
    const Model& model;
    std::vector<SectionReader>& sections;
    int index;

    const Head& head() const { return *model.layers[index].as<Head>(); }
    bool has_classes() const { return !sections[index].is_refused({"classes"}); }
    bool has_refused_filters() const { return index > 0 && sections[index - 1].is_refused({"filters"}); }

    /// Null for a section that could not be read, too.
    const ConvolutionLayer* feeder() const {
        if (index == 0 || (model.layers[index - 1].inputs.empty() && !has_refused_filters())) return nullptr;
        return model.layers[index - 1].as<ConvolutionLayer>();
    }

    /// 0 if that is unknown.
    int channels() const {
        return feeder() != nullptr ? feeder()->filters : model.shape_of(index - 1).channels;
    }

    bool is_fed_for(int classes) const {
        const bool knows_layout =
            !sections[index].is_refused({"mask", "reg_max", "box_coding", "objectness"}) &&
            (!sections[index].is_refused({"num"}) || sections[index].find("mask") != nullptr);
        return !knows_layout || channels() == 0 || channels() == head().channels_for(classes);
    }

    void report_channels(int classes) const {
        Diagnostics& diagnostics = sections[index].diagnostics();
        const int wanted = head().channels_for(classes);
        const std::string rule = head().explain_channels(classes);
        const AnchorHead* anchors = head().anchors();
        const bool has_odd_mask =
            anchors != nullptr && !anchors->anchors_in_cells && anchors->mask_count != 3;
        if (feeder() == nullptr) {
            return diagnostics.error(sections[index].where("classes"),
                                     "this head gets {} channels but needs {}, which is {}", channels(),
                                     wanted, rule);
        }
        const Layer& layer = model.layers[index];
        diagnostics.error(sections[index - 1].where("filters"),
                          "{} does not fit the [{}] on line {}. Set filters={}, which is {}.{}",
                          has_refused_filters() ? "this" : fmt::format("filters={}", channels()), layer.name,
                          layer.where.line, wanted, rule,
                          has_odd_mask ? fmt::format(" The usual 3 in mask need filters={}.",
                                                     wanted / anchors->mask_count * 3)
                                       : "");
    }
};

}  // namespace

void check_heads(const Model& model, std::vector<SectionReader>& sections, const CfgOptions& options) {
    std::vector<HeadFit> fits;
    const HeadFit* last = nullptr;
    fits.reserve(model.heads.size());
    for (const int index : model.heads) {
        if (fits.emplace_back(HeadFit{model, sections, index}).has_classes()) last = &fits.back();
    }
    bool is_sound = true;
    for (const HeadFit& fit : fits)
        is_sound &=
            fit.has_classes() && fit.head().classes() == model.classes && fit.is_fed_for(model.classes);
    if (is_sound) return;

    // A cfg that contradicts itself is half edited, and the user's other files say towards what. Without them
    // the last head is taken at its word, as Darknet uses its count for the whole network.
    const std::optional<ClassCount> stated = options.stated_classes ? options.stated_classes() : std::nullopt;
    if (!stated && last == nullptr) return;
    const int classes = stated ? stated->classes : last->head().classes();
    for (const HeadFit& fit : fits) {
        SectionReader& section = sections[fit.index];
        if (fit.has_classes() && fit.head().classes() != classes) {
            section.diagnostics().error(
                section.where("classes"), "classes={} here{}, but {}. All heads must agree: set classes={}.",
                fit.head().classes(), section.find("classes") == nullptr ? " by default" : "",
                stated ? fmt::format("{} has {}", stated->file, classes)
                       : fmt::format("{} on line {}", classes, sections[last->index].where("classes").line),
                classes);
        }
        if (!fit.is_fed_for(classes)) fit.report_channels(classes);
    }
}

}  // namespace stoker
