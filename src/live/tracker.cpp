#include "stoker/live/tracker.h"

#include <cmath>
#include <utility>

#include "live/assignment.h"
#include "live/box_filter.h"

namespace stoker {
namespace {

// The least IoU of a match, as in ByteTrack.
constexpr float kSureOverlap = 0.2F, kNewOverlap = 0.3F, kFaintOverlap = 0.5F;
/// A detector wavers between like classes, so another class only needs more overlap.
constexpr float kOtherClassOverlap = 0.3F;
/// Where one object hides another, both tracks fit its box, which belongs to the one that was last seen
/// clearly.
constexpr float kCoveredWeight = 0.7F;
/// 99% of a track's own sightings are nearer: chi-squared with four degrees of freedom.
constexpr double kFarthestDistance2 = 13.28;
/// How long a track outlives its last sighting: if frames came without it, and if none came at all.
constexpr double kLostSeconds = 2, kUnwatchedSeconds = 10;

}  // namespace

struct Tracker::Track {
    BoxFilter filter;
    int id = 0, class_id = 0;
    double seen_at = 0;
    bool is_confirmed = false;  ///< Seen more than once.
    bool is_lost = false;       ///< Missing from the frame before.
    bool is_faint = false;      ///< At its last sighting.
    bool is_matched = true;     ///< In this frame.

    float overlap_beyond(float least, const Sighting& sighting) const {
        return iou(filter.box(), sighting.box) - least -
               (sighting.class_id == class_id ? 0 : kOtherClassOverlap);
    }

    float nearness(const Sighting& sighting) const {
        return sighting.class_id == class_id
                   ? static_cast<float>(kFarthestDistance2 - filter.distance2(sighting.box))
                   : 0;
    }
};

Tracker::Tracker(float threshold) : threshold_(threshold) {}

Tracker::~Tracker() = default;

std::vector<int> Tracker::update(std::span<const Sighting> sightings, double seconds) {
    std::erase_if(tracks_, [&](const Track& track) {
        return seconds - track.seen_at > (track.is_lost ? kLostSeconds : kUnwatchedSeconds);
    });
    const double elapsed = seconds - std::exchange(seconds_, seconds);
    for (Track& track : tracks_) {
        if (track.is_lost) track.filter.hold_size();
        track.filter.predict(elapsed);
        track.is_matched = false;
    }

    std::vector<int> ids(sightings.size());
    // Pairs the tracks that are left with the sure or the faint sightings that are left.
    const auto match = [&](bool sure, const auto& gain_of) {
        std::vector<size_t> open;
        for (size_t i = 0; i < sightings.size(); ++i) {
            if (ids[i] == 0 && (sightings[i].score > threshold_) == sure) open.push_back(i);
        }
        std::vector<Track*> waiting;
        std::vector<float> gains;
        for (Track& track : tracks_) {
            if (track.is_matched) continue;
            waiting.push_back(&track);
            for (const size_t i : open) {
                const float gain = gain_of(track, sightings[i]);
                gains.push_back(std::isfinite(gain) ? gain : 0);
            }
        }
        const std::vector<int> chosen =
            best_assignment(gains, static_cast<int>(waiting.size()), static_cast<int>(open.size()));
        for (size_t row = 0; row < waiting.size(); ++row) {
            if (chosen[row] == kUnassigned) continue;
            const size_t i = open[chosen[row]];
            Track& track = *waiting[row];
            track.filter.correct(sightings[i].box);
            track.class_id = sightings[i].class_id;
            track.seen_at = seconds;
            track.is_faint = !sure;
            track.is_matched = track.is_confirmed = true;
            ids[i] = track.id;
        }
    };
    match(true, [](const Track& track, const Sighting& sighting) {
        if (!track.is_confirmed) return 0.F;
        return track.overlap_beyond(kSureOverlap, sighting) *
               (track.is_lost || track.is_faint ? kCoveredWeight : 1);
    });
    match(true, [](const Track& track, const Sighting& sighting) {
        return track.is_confirmed ? 0 : track.overlap_beyond(kNewOverlap, sighting);
    });
    // An object's score falls as another covers it.
    match(false, [](const Track& track, const Sighting& sighting) {
        return track.is_lost ? 0 : track.overlap_beyond(kFaintOverlap, sighting);
    });
    // Across dropped frames, an object whose speed is not known yet can leave its box altogether.
    match(true, [](const Track& track, const Sighting& sighting) {
        return track.is_lost ? 0 : track.nearness(sighting);
    });

    std::erase_if(tracks_, [](const Track& track) { return !track.is_matched && !track.is_confirmed; });
    for (Track& track : tracks_) track.is_lost = !track.is_matched;
    for (size_t i = 0; i < sightings.size(); ++i) {
        if (ids[i] != 0 || sightings[i].score <= threshold_) continue;
        ids[i] = ++last_id_;
        tracks_.push_back({BoxFilter(sightings[i].box), ids[i], sightings[i].class_id, seconds});
    }
    return ids;
}

}  // namespace stoker
