#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "stoker/backend/backend.h"
#include "stoker/backend/gpu_inference.h"
#include "stoker/model/head.h"
#include "stoker/model/model.h"

namespace stoker {

/// The claims of one pass that are above a threshold, from the heads on a GPU to lists on the host.
class CandidateList {
public:
    /// `heads` are the inputs of the model's heads.
    CandidateList(Backend& backend, const Model& model, std::span<const Tensor> heads);

    static size_t device_bytes(const Model& model, int batch);

    // These three only queue work, and the search may be recorded. The last search must be over before the
    // threshold changes.
    void set_threshold(float threshold);
    void search() const;
    /// How many there are is not known yet, so this takes somewhat more than the last pass had.
    void fetch();

    /// After the fetch has arrived, sorts out the claims of the first images, and fetches any that it missed.
    /// False if they were too many for the list.
    bool read(int images);
    /// One list for each image.
    const std::vector<Candidate>* of_head(size_t head) const { return lists_[head].data(); }

private:
    Backend& backend_;
    Buffer heads_, workspace_;
    Buffer threshold_, pinned_threshold_;
    Buffer results_, pinned_results_;  ///< The starts, and then the list.
    CandidateSearch search_;
    size_t starts_bytes_;
    uint64_t expected_ = 0, fetched_ = 0;
    std::vector<std::vector<std::vector<Candidate>>> lists_;  ///< By head and image.
};

}  // namespace stoker
