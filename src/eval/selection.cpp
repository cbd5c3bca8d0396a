#include "eval/selection.h"

#include <algorithm>
#include <functional>
#include <vector>

#include "stoker/eval/nms.h"

namespace stoker {

bool repeats_objects(const Model& model) {
    for (size_t head = 0; head < model.heads.size(); ++head) {
        if (model.head(head).needs_nms()) return true;
    }
    return false;
}

void select_claims(Detections& found, const Model& model, const DetectionRule& rule, bool may_repeat) {
    found.by_class.resize(model.classes);
    for (const int skipped : rule.skipped_classes) found.by_class.at(skipped).clear();
    const NmsRule nms{model.nms_kind, model.beta_nms, rule.nms_threshold};
    if (nms.threshold > 0 && rule.class_agnostic) return suppress_across_classes(found, nms);
    if (nms.threshold > 0 && may_repeat) return suppress_overlaps(found, nms);
    for (std::vector<Detection>& claims : found.by_class) std::ranges::sort(claims, ranks_before);
}

void keep_surest(Detections& found, size_t most) {
    std::vector<float> scores;
    for (const std::vector<Detection>& claims : found.by_class) {
        for (const Detection& claim : claims) scores.push_back(claim.score);
    }
    if (scores.size() <= most) return;
    const auto first_dropped = scores.begin() + static_cast<ptrdiff_t>(most);
    std::ranges::nth_element(scores, first_dropped, std::greater());
    const float least = *first_dropped;
    auto ties = std::count(scores.begin(), first_dropped, least);
    for (std::vector<Detection>& claims : found.by_class) {
        std::vector<Detection> kept;
        for (const Detection& claim : claims) {
            if (claim.score > least || (claim.score == least && ties-- > 0)) kept.push_back(claim);
        }
        claims = std::move(kept);
    }
}

}  // namespace stoker
