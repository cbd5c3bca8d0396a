#pragma once

#include <span>

#include "darknet.h"
#include "libdarknet/faults.h"

namespace stoker::libdarknet {

/// An array of Darknet's detections, while it is ours.
class Boxes {
public:
    /// Each has a score of 0 for every class.
    Boxes(size_t count, int classes);
    Boxes(Boxes&&) = default;
    ~Boxes();

    std::span<detection> all() const { return {array_.get(), count_}; }
    int count() const { return static_cast<int>(count_); }
    detection* release() { return array_.release(); }

private:
    explicit Boxes(size_t count) : array_(allocate<detection>(count)), count_(count) {}

    Allocated<detection> array_;
    size_t count_;
};

}  // namespace stoker::libdarknet
