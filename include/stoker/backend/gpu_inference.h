#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "stoker/backend/convolution.h"
#include "stoker/math/detect_head.h"

namespace stoker {

/// One head's part of a CandidateSearch. A place is a slot, or in a head without anchors a cell.
struct ScannedHead {
    const float* values = nullptr;  ///< Dense: [images][places][place_size()].
    HeadGrid grid;
    bool has_anchors = true;
    AnchorHead with_anchors{};
    DetectHead without_anchors{};

    STOKER_INLINE int places() const {
        return grid.rows * grid.columns * (has_anchors ? with_anchors.mask_count : 1);
    }
    STOKER_INLINE int place_size() const {
        return has_anchors ? with_anchors.slot_size() : without_anchors.channels();
    }
};

/// One class's claim on a box, in fractions of the network's input.
struct alignas(16) FoundCandidate {
    Box box;
    float score = 0;
    int32_t head = 0, place = 0, class_id = 0;
};

/// All its pointers are to device memory.
struct CandidateSearch {
    const ScannedHead* heads = nullptr;
    int32_t images = 0;
    int32_t places = 0;  ///< Of one image, in all heads.
    const float* threshold = nullptr;
    /// Gets the claims above the threshold, by image, head, place and class. Those past `capacity` are
    /// counted, but not written.
    FoundCandidate* found = nullptr;
    uint64_t capacity = 0;
    uint64_t* starts = nullptr;  ///< [images + 1]: the number of claims in the images before each.
    uint32_t* workspace = nullptr;

    size_t workspace_bytes() const { return 2 * sizeof(uint32_t) * images * places; }
};

/// What a GPU's fast path of inference adds to a Backend, beside Backend::fuse().
class GpuInference {
public:
    virtual ~GpuInference() = default;

    /// For layers of this back end that have been laid out and will run often. It may take seconds to compile
    /// kernels for them, once for each user.
    virtual void compile(std::span<const FusedConvolution* const> layers) = 0;
    /// Only queues work.
    virtual void find_candidates(const CandidateSearch& search) = 0;
};

}  // namespace stoker
