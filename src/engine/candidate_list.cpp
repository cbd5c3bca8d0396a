#include "engine/candidate_list.h"

#include <algorithm>
#include <cmath>
#include <stdexcept>

#include "stoker/model/anchor_layer.h"
#include "stoker/model/detect_layer.h"

namespace stoker {
namespace {

/// On average, for the images of a batch. Trained networks stay far below it, even at the threshold of mAP.
constexpr uint64_t kMostForEachImage = 16384;
constexpr uint64_t kFewestFetched = 256;

std::vector<ScannedHead> describe_heads(const Model& model) {
    std::vector<ScannedHead> heads;
    for (size_t i = 0; i < model.heads.size(); ++i) {
        ScannedHead& head = heads.emplace_back(ScannedHead{.grid = model.grid(i)});
        const Layer& layer = model.layers[model.heads[i]];
        if (const auto* anchored = layer.as<AnchorLayer>()) {
            head.with_anchors = anchored->head;
        } else if (const auto* detect = layer.as<DetectLayer>()) {
            head.has_anchors = false;
            head.without_anchors = detect->head;
        } else {
            throw std::logic_error("a kind of head that a GPU cannot decode");
        }
    }
    return heads;
}

CandidateSearch size_search(const Model& model, int batch) {
    CandidateSearch search{.images = batch};
    for (const ScannedHead& head : describe_heads(model)) search.places += head.places();
    search.capacity =
        batch * std::min(kMostForEachImage, static_cast<uint64_t>(search.places) * model.classes);
    return search;
}

size_t bytes_of_starts(int batch) {
    return round_up((batch + 1) * sizeof(uint64_t), sizeof(FoundCandidate));
}

}  // namespace

CandidateList::CandidateList(Backend& backend, const Model& model, std::span<const Tensor> heads)
    : backend_(backend),
      search_(size_search(model, heads[0].images)),
      starts_bytes_(bytes_of_starts(search_.images)),
      lists_(heads.size(), std::vector<std::vector<Candidate>>(search_.images)) {
    std::vector<ScannedHead> table = describe_heads(model);
    for (size_t i = 0; i < table.size(); ++i) table[i].values = heads[i].pixel<float>(0);
    heads_ = backend.allocate(table.size() * sizeof(ScannedHead));
    backend.upload_now(heads_.data(), table.data(), heads_.bytes());
    workspace_ = backend.allocate(search_.workspace_bytes());
    threshold_ = backend.allocate(sizeof(float));
    pinned_threshold_ = backend.allocate_pinned(sizeof(float));
    *pinned_threshold_.data<float>() = NAN;
    results_ = backend.allocate(starts_bytes_ + search_.capacity * sizeof(FoundCandidate));
    pinned_results_ = backend.allocate_pinned(results_.bytes());

    search_.heads = heads_.data<ScannedHead>();
    search_.threshold = threshold_.data<float>();
    search_.starts = results_.data<uint64_t>();
    search_.found = reinterpret_cast<FoundCandidate*>(results_.data() + starts_bytes_);
    search_.workspace = workspace_.data<uint32_t>();
}

size_t CandidateList::device_bytes(const Model& model, int batch) {
    const CandidateSearch search = size_search(model, batch);
    return model.heads.size() * sizeof(ScannedHead) + search.workspace_bytes() + sizeof(float) +
           bytes_of_starts(batch) + search.capacity * sizeof(FoundCandidate);
}

void CandidateList::set_threshold(float threshold) {
    float& present = *pinned_threshold_.data<float>();
    if (present == threshold) return;
    present = threshold;
    backend_.upload(threshold_.data(), &present, sizeof present, Queue::compute);
}

void CandidateList::search() const {
    backend_.gpu_inference()->find_candidates(search_);
}

void CandidateList::fetch() {
    fetched_ = std::min(expected_ + kFewestFetched, search_.capacity);
    backend_.download(pinned_results_.data(), results_.data(),
                      starts_bytes_ + fetched_ * sizeof(FoundCandidate));
}

bool CandidateList::read(int images) {
    const auto* starts = pinned_results_.data<uint64_t>();
    const uint64_t count = starts[images];
    if (count > search_.capacity) return false;
    auto* found = reinterpret_cast<FoundCandidate*>(pinned_results_.data() + starts_bytes_);
    if (count > fetched_)
        backend_.download_now(found + fetched_, search_.found + fetched_, (count - fetched_) * sizeof *found);
    expected_ = std::max(count + count / 2, expected_ - expected_ / 8);

    for (int image = 0; image < images; ++image) {
        for (auto& of_images : lists_) of_images[image].clear();
        for (const FoundCandidate& claim : std::span(found + starts[image], found + starts[image + 1]))
            lists_[claim.head][image].push_back({claim.place, claim.box, claim.class_id, claim.score});
    }
    return true;
}

}  // namespace stoker
