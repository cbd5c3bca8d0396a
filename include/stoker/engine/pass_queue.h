#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <span>
#include <vector>

#include "stoker/engine/predictor.h"

namespace stoker {

/// Feeds a predictor batch after batch. A GPU is given the next batch before the last one's result is used,
/// so it works while the host does. Elsewhere each result is used at once. One queue at a time may have a
/// predictor.
class PassQueue {
public:
    /// The outputs are valid only during the call.
    using Use = std::function<void(const std::vector<HeadOutput>&)>;

    PassQueue(Predictor& predictor, const HeadRequest& request);
    PassQueue(const PassQueue&) = delete;
    PassQueue& operator=(const PassQueue&) = delete;
    /// Drops the results that have not been used.
    ~PassQueue();

    /// How many batches it may hold at once.
    int depth() const;

    // Each takes up to one batch of images. Bytes are only for a predictor that takes_bytes().
    void submit(std::span<const float> images, Use use);
    void submit(std::span<const uint8_t> images, Use use);
    /// Without a copy, for images that are in the predictor's own form and in its pinned memory. They must
    /// stay until their result has been used.
    void submit_pinned(const void* images, int count, Use use);
    /// Uses all results.
    void finish();

    /// How long this thread has waited for the network since the last call.
    double take_seconds();

private:
    void use_oldest();
    int count_images(size_t values) const;

    Predictor& predictor_;
    GpuPasses* gpu_;
    HeadRequest request_;
    std::deque<Use> waiting_;
    double seconds_ = 0;
};

}  // namespace stoker
