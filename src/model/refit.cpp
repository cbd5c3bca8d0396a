#include "stoker/model/refit.h"

#include <algorithm>
#include <climits>
#include <cstdio>
#include <numeric>

#include "stoker/base/file_system.h"
#include "stoker/model/weights.h"
#include "stoker/model/weights_layout.h"

namespace stoker {
namespace {

using Kind = ChannelMeaning::Kind;

/// The same layers with other heads. Only their parameters are right, and those that change in size lie after
/// the model's own.
Model with_heads(Model model, std::span<const HeadLayer> head_layers, const HeadSizes& sizes) {
    for (const HeadLayer& own : head_layers) {
        const auto filters = static_cast<size_t>(own.filters(sizes.classes, sizes.anchors[own.head]));
        for (ParameterArray& array : model.layers[own.layer].parameters) {
            array.count = array.count / own.rows.size() * filters;
            if (array.filters == own.rows.size()) array.filters = filters;
            array.offset = model.parameter_count;
            model.parameter_count += array.count;
        }
    }
    return model;
}

int64_t stored_values(const Layer& layer) {
    int64_t values = 0;
    for (const ParameterArray& array : stored_arrays(layer)) values += static_cast<int64_t>(array.count);
    return values;
}

/// Adds every way to deal `left` anchors to the heads from `head` on.
void deal_anchors(std::vector<int>& counts, size_t head, int left, std::vector<std::vector<int>>& deals) {
    constexpr size_t kMostDeals = 5000;
    const int later_heads = static_cast<int>(counts.size() - head - 1);
    if (later_heads == 0) {
        counts[head] = left;
        deals.push_back(counts);
        return;
    }
    for (counts[head] = 1; counts[head] <= left - later_heads && deals.size() < kMostDeals; ++counts[head])
        deal_anchors(counts, head + 1, left - counts[head], deals);
}

/// The likeliest first: the model's own, and then the even one of published cfgs.
std::vector<std::vector<int>> possible_anchors(const Model& model, std::span<const HeadLayer> head_layers) {
    std::vector<int> counts = head_sizes(model).anchors;
    std::vector<std::vector<int>> deals{counts};
    const auto is_free = [&](const HeadLayer& own) {
        return own.per_anchor && model.head(own.head).anchors() != nullptr &&
               model.layers[own.layer].share_index < 0;
    };
    if (!std::ranges::all_of(head_layers, is_free)) return deals;
    const int total = std::accumulate(counts.begin(), counts.end(), 0);
    const int heads = static_cast<int>(counts.size());
    if (total % heads == 0) deals.emplace_back(counts.size(), total / heads);
    deal_anchors(counts, 0, total, deals);
    return deals;
}

/// A pipe has no length, and `dontload` is for a file that was made for another cfg.
bool is_readable_by_length(const Path& weights, const Model& model) {
    return file_info(weights).kind == FileKind::file &&
           std::ranges::none_of(model.layers,
                                [](const Layer& layer) { return layer.dont_load || layer.dont_load_scales; });
}

class SavedFile {
public:
    explicit SavedFile(const Path& path)
        : header_(read_weights_header(path)),
          bytes_(static_cast<int64_t>(file_info(path).bytes) - header_.bytes),
          file_(open_for_reading(path)) {}

    uint64_t seen() const { return header_.seen; }
    /// Negative if its length is no whole number of them.
    int64_t values() const { return bytes_ % kValueBytes == 0 ? bytes_ / kValueBytes : -1; }

    /// How many of the layers it holds, or -1 if it does not end with one. Read at the wrong place, a
    /// variance is part of a kernel, half of which is negative.
    int count_layers(const Model& model) {
        int64_t position = 0;
        int layers = 0;
        for (const Layer& layer : model.layers) {
            if (position == values() && layer.owns_parameters()) return layers;
            for (const ParameterArray& array : stored_arrays(layer)) {
                if (array.role == Role::rolling_variance && !has_variances(position, array.count)) return -1;
                position += static_cast<int64_t>(array.count);
            }
            ++layers;
        }
        return position == values() ? layers : -1;
    }

private:
    static constexpr int64_t kValueBytes = sizeof(float);

    bool has_variances(int64_t position, size_t count) {
        std::vector<float> variances(count);
        return seek_to(file_.get(), header_.bytes + position * kValueBytes) &&
               std::fread(variances.data(), sizeof(float), count, file_.get()) == count &&
               std::ranges::none_of(variances, [](float variance) { return variance < 0; });
    }

    WeightsHeader header_;
    int64_t bytes_;
    File file_;
};

/// The number of classes with which the network has so many values, if there is one.
std::optional<int> solve_classes(const Model& model, std::span<const HeadLayer> head_layers,
                                 std::span<const int> anchors, int64_t more_values) {
    int64_t per_class = 0;
    for (const HeadLayer& own : head_layers) {
        const int64_t row = stored_values(model.layers[own.layer]) / std::ssize(own.rows);
        const int64_t without_classes = own.filters(0, anchors[own.head]);
        more_values += row * (std::ssize(own.rows) - without_classes);
        per_class += row * (own.filters(1, anchors[own.head]) - without_classes);
    }
    if (per_class == 0 || more_values <= 0 || more_values % per_class != 0 ||
        more_values / per_class > INT_MAX)
        return std::nullopt;
    return static_cast<int>(more_values / per_class);
}

/// For each of the layer's rows, the saved one that it takes, or -1.
std::vector<int64_t> match_rows(const HeadLayer& own, int classes, const HeadSizes& saved,
                                std::span<const int> saved_classes) {
    // An objectness that was learnt on other things would point at those.
    const bool keeps_objectness = std::ranges::any_of(saved_classes, [](int id) { return id >= 0; });
    const int64_t block = own.filters(classes, 1), saved_block = own.filters(saved.classes, 1);
    std::vector<int64_t> sources;
    int64_t next = 0;
    for (const ChannelMeaning& row : own.rows) {
        // Boxes are relative to their anchor, so a head's extra anchors can start as its largest.
        if (own.per_anchor && std::ssize(sources) % block == 0)
            next = std::min(row.anchor, saved.anchors[own.head] - 1) * saved_block;
        if (row.kind != Kind::class_score) {
            sources.push_back(row.kind == Kind::box || keeps_objectness ? next : -1);
            ++next;
            continue;
        }
        sources.push_back(saved_classes[row.index] < 0 ? -1 : next + saved_classes[row.index]);
        if (row.index == classes - 1) next += saved.classes;
    }
    return sources;
}

}  // namespace

std::optional<HeadSizes> find_other_heads(const Path& weights, const Model& model) {
    if (!is_readable_by_length(weights, model)) return std::nullopt;
    const std::vector<HeadLayer> head_layers = find_head_layers(model);
    if (head_layers.empty()) return std::nullopt;
    SavedFile file(weights);
    const int all = static_cast<int>(model.layers.size()), held = file.count_layers(model);
    // `partial` gives a backbone no count of images.
    if (held == all || (held >= 0 && file.seen() == 0)) return std::nullopt;

    int64_t more_values = file.values();
    for (const Layer& layer : model.layers) more_values -= stored_values(layer);
    for (const std::vector<int>& anchors : possible_anchors(model, head_layers)) {
        const std::optional<int> classes = solve_classes(model, head_layers, anchors, more_values);
        if (!classes) continue;
        HeadSizes sizes{*classes, anchors};
        if (file.count_layers(with_heads(model, head_layers, sizes)) == all) return sizes;
    }
    return std::nullopt;
}

bool holds_whole_model(const Path& weights, const Model& model) {
    return is_readable_by_length(weights, model) &&
           SavedFile(weights).count_layers(model) == std::ssize(model.layers);
}

void read_refitted_weights(const Path& weights, const Model& model, const HeadSizes& saved,
                           std::span<const int> saved_classes, Parameters& parameters) {
    const std::vector<HeadLayer> head_layers = find_head_layers(model);
    Model old = with_heads(model, head_layers, saved);
    old.heads.clear();  // they no longer fit their layers
    read_weights(weights, old, parameters);
    for (const HeadLayer& own : head_layers) {
        const Layer& layer = model.layers[own.layer];
        if (!layer.owns_parameters()) continue;
        const std::vector<int64_t> sources = match_rows(own, model.classes, saved, saved_classes);
        for (const ParameterArray& array : layer.parameters) {
            const size_t width = array.count / sources.size();
            const size_t saved_offset = old.layers[own.layer].array(array.role)->offset;
            for (size_t row = 0; row < sources.size(); ++row) {
                if (sources[row] < 0) continue;
                std::copy_n(&parameters[saved_offset + sources[row] * width], width,
                            &parameters[array.offset + row * width]);
            }
        }
    }
    parameters.resize(model.parameter_count);
}

}  // namespace stoker
