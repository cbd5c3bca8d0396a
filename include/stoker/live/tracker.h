#pragma once

#include <span>
#include <vector>

#include "stoker/math/box.h"

namespace stoker {

struct Sighting {
    Box box;
    int class_id = 0;
    float score = 0;
};

/// Follows objects from frame to frame, by the method of ByteTrack (Zhang et al., 2022). It counts time and
/// not frames, so they may come at any intervals.
class Tracker {
public:
    /// The score down to which a detector should report to it.
    static constexpr float kFaintScore = 0.1F;

    /// A sighting above `threshold` can start a track. A fainter one can only continue one.
    explicit Tracker(float threshold);
    ~Tracker();

    /// Returns each sighting's id. They count from 1, and 0 is for a faint one that continues no track.
    /// `seconds` is the frame's time, which never falls.
    std::vector<int> update(std::span<const Sighting> sightings, double seconds);

private:
    struct Track;

    float threshold_;
    std::vector<Track> tracks_;
    double seconds_ = 0;
    int last_id_ = 0;
};

}  // namespace stoker
