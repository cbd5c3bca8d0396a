#pragma once

#include <vector>

#include "backend/cpu/link.h"

namespace stoker {

/// A chain has up to three links: the dense *head*, the *depthwise* one and the 1x1 *tail*. The first two are
/// its *front*, of which it has at least one.
struct ChainLinks {
    struct Place {
        const Link* link = nullptr;
        size_t packed_offset = 0;

        explicit operator bool() const { return link != nullptr; }
        const Link* operator->() const { return link; }
    };

    Place head, depthwise, tail;

    const Link& front() const { return *(depthwise ? depthwise : head).link; }
    const Link& last() const { return tail ? *tail.link : front(); }
};

/// How a chain's work and memory are cut up. It follows from the shapes and the thread count, and changes no
/// result.
struct ChainLayout {
    ChainLayout(const ThreadPool& pool, const ChainLinks& links);

    /// Of the result. If all links are 1x1, its pixels count as one column.
    int images, height, width;
    bool is_one_column;
    /// The threads share out the front's panels, and then the tail's pixels. Otherwise they share out rows,
    /// and two of them compute the head's rows that lie between theirs.
    bool by_panels;
    int band_rows;

    // The *ring* holds the rows that the depthwise link reads, in planes. Neighbouring rows share their
    // padding.
    int ring_rows = 0, ring_planes = 0;
    ptrdiff_t ring_pitch = 0, ring_plane = 0;
    /// With one band for each share nothing has to be kept, so all panels use the same few planes.
    bool panels_share_ring;
    std::vector<ptrdiff_t> row_starts;

    /// The *middle* holds the front's result for the tail, in planes.
    ptrdiff_t middle_plane = 0;
    /// The head's source is *staged* if it needs padding or widening.
    ptrdiff_t staged_pitch = 0;

    // In floats. The workspace is what the threads share, and then each one's own.
    size_t shared_floats = 0, own_floats = 0;
    size_t ring_at = 0, middle_at = 0, staged_at = 0, sums_at = 0;
};

}  // namespace stoker
