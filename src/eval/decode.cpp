#include "stoker/eval/decode.h"

#include <cmath>
#include <utility>

namespace stoker {
namespace {

bool is_finite_box(const Box& box) {
    return std::isfinite(box.x) && std::isfinite(box.y) && std::isfinite(box.area());
}

/// `decode` adds the candidates of one head.
template <typename Decoder>
Detections collect(std::span<const HeadOutput> heads, const Placement& placement, int classes,
                   Decoder decode) {
    Detections found;
    found.by_class.resize(classes);
    std::vector<Candidate> candidates;
    for (const HeadOutput& output : heads) {
        candidates.clear();
        decode(output, candidates);
        for (int last_place = -1; const Candidate& candidate : candidates) {
            const Box box = placement.to_image(candidate.box);
            if (!is_finite_box(box)) continue;
            if (std::exchange(last_place, candidate.place) != candidate.place) found.boxes.push_back(box);
            found.by_class[candidate.class_id].push_back(
                {static_cast<int>(found.boxes.size()) - 1, candidate.score});
        }
    }
    return found;
}

}  // namespace

Detections decode_heads(std::span<const HeadOutput> heads, int image, const Placement& placement,
                        float threshold) {
    // A model's heads agree on the classes.
    return collect(heads, placement, heads.empty() ? 0 : heads[0].head->classes(),
                   [&](const HeadOutput& output, std::vector<Candidate>& found) {
                       output.decode(image, threshold, found);
                   });
}

Detections decode_proposals(std::span<const HeadOutput> heads, int image, const Placement& placement,
                            float threshold) {
    return collect(heads, placement, 1, [&](const HeadOutput& output, std::vector<Candidate>& found) {
        output.head->propose(output.grid, output.image(image), threshold, found);
    });
}

}  // namespace stoker
