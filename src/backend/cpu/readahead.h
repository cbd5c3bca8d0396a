#pragma once

#include "stoker/backend/tensor.h"

namespace stoker {

/// Memory that a thread will read or write next. The kernels that only compute fetch it a few cache lines at
/// a time, so that the passes that only move data find it in the cache.
struct Readahead {
    static constexpr int kLineBytes = 64;

    struct Range {
        const std::byte *next, *end;
    };
    Range ranges[6];
    int count = 0;
    float lines_per_product = 0;

    /// Pixels of a tensor, which may have no data. A narrow slice is left out, as most of its span is not
    /// needed.
    void add(const Tensor& t, size_t begin, size_t end) {
        if (t.data == nullptr || begin >= end || t.stride > 2 * t.channels) return;
        const size_t pixel_bytes = t.stride * size_of(t.type);
        const auto* first = static_cast<const std::byte*>(t.data) + begin * pixel_bytes;
        ranges[count++] = {first, first + (end - begin - 1) * pixel_bytes + t.channels * size_of(t.type)};
    }

    /// After the last add(): the fetches should last for this many multiplications.
    void spread_over(size_t products) {
        ptrdiff_t bytes = 0;
        for (int i = 0; i < count; ++i) bytes += ranges[i].end - ranges[i].next;
        lines_per_product = static_cast<float>(bytes) / kLineBytes / static_cast<float>(products);
    }
};

}  // namespace stoker
