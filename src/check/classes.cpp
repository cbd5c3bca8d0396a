#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "check/parts.h"
#include "stoker/model/convolution_layer.h"
#include "stoker/model/refit.h"

namespace stoker {
namespace {

/// For a head that a [route] feeds: the layers behind that which score its classes.
std::string filter_edits(const Model& model, size_t head, int classes) {
    std::string edits;
    for (const HeadLayer& source : find_head_layers(model)) {
        if (source.head != head || source.rows_per_class == 0) continue;
        const Layer& layer = model.layers[source.layer];
        if (layer.as<ConvolutionLayer>() == nullptr) continue;
        edits += fmt::format(", and set filters={} in the [convolutional] at {}",
                             source.filters(classes, head_sizes(model).anchors[head]), layer.where.text());
    }
    return edits.empty() ? fmt::format(", and give it {} channels", model.head(head).channels_for(classes))
                         : edits;
}

/// The edits that give the network so many classes.
std::string cfg_edits(const Model& model, int classes) {
    std::vector<std::string> edits;
    for (size_t i = 0; i < model.heads.size(); ++i) {
        const int index = model.heads[i];
        const Head& head = model.head(i);
        const Layer& layer = model.layers[index];
        const int channels = head.channels_for(classes);
        std::string edit =
            fmt::format("\n    {}: set classes={} in this [{}]", layer.where.text(), classes, layer.name);
        if (head.weighs_classes()) edit += ", remove its counters_per_class";
        edit += index > 0 && model.layers[index - 1].as<ConvolutionLayer>() != nullptr
                    ? fmt::format(", and set filters={} in the [convolutional] before it", channels)
                    : filter_edits(model, i, classes);
        edits.push_back(std::move(edit));
    }
    return fmt::format("To train {} class{}:{}", classes, classes == 1 ? "" : "es", fmt::join(edits, ""));
}

int classes_in_use(const Dataset& set) {
    int count = 0;
    for (size_t i = 0; i < set.size(); ++i) {
        for (const Truth& truth : set.truths(i)) count = std::max(count, truth.class_id + 1);
    }
    return count;
}

}  // namespace

int check_class_counts(const CheckInput& input, Diagnostics& diagnostics) {
    const DataFile& data = input.data;
    const int built = input.model.classes;
    const int stated = is_refused(data.classes_where, diagnostics) ? 0 : data.classes.value_or(0);
    Diagnostics of_names;
    const bool has_names = data.names.given() || !input.train.class_names().empty();
    const int named = has_names ? static_cast<int>(read_class_names(data, built, of_names).size()) : 0;

    // A cfg is copied from elsewhere, and the other two are written for the data. So they say what is meant,
    // unless one of them sides with the cfg, or the labels need more.
    int meant = named > 0 ? named : stated;
    if (stated == built || meant < std::max(1, classes_in_use(input.train))) meant = built;
    const std::string edits = meant == built ? "" : ' ' + cfg_edits(input.model, meant);

    const bool is_data_at_odds = stated > 0 && stated != built;
    if (is_data_at_odds) {
        warn_of("class_count", data.classes_where, diagnostics,
                "classes={} here, but the cfg has {}, and the cfg decides.{}{}", stated, built,
                stated == meant ? "" : fmt::format(" Write {} here.", meant), edits);
    }
    // Training alone needs no names, so these are warnings, unless the caller has made them errors.
    for (const Finding& finding : of_names.findings()) {
        const auto is_same = [&](const Finding& other) { return other.message == finding.message; };
        if (std::ranges::none_of(diagnostics.findings(), is_same)) {
            warn_of("class_count", finding.where, diagnostics, "{}{}", finding.message,
                    is_data_at_odds ? "" : edits);
        }
    }
    return std::min(meant, built);
}

void check_examples(const Dataset& set, int classes, const char* advice, Diagnostics& diagnostics) {
    constexpr size_t kShown = 10;
    std::vector<bool> seen(classes);
    for (size_t i = 0; i < set.size(); ++i) {
        for (const Truth& truth : set.truths(i)) {
            if (truth.class_id < classes) seen[truth.class_id] = true;
        }
    }
    std::string list;
    size_t count = 0;
    for (size_t class_id = 0; class_id < seen.size(); ++class_id) {
        if (seen[class_id] || ++count > kShown) continue;
        list += fmt::format("{}{}", count > 1 ? ", " : "", class_id);
        if (class_id < set.class_names().size())
            list += fmt::format(" ({:.40})", set.class_names()[class_id]);
    }
    if (count == 0 || set.truth_count() == 0) return;
    const Location where{set.source()};
    if (count > kShown) list += fmt::format(" and {} more", count - kShown);
    diagnostics.add({.where = where,
                     .message = fmt::format("classes without examples: {}. {}\n    {}", count, advice, list),
                     .kind = "no_examples",
                     .count = count});
}

}  // namespace stoker
