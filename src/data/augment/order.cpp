#include "data/augment/order.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <utility>

#include "data/cache/recent_photos.h"
#include "stoker/data/epoch.h"

namespace stoker {
namespace {

/// A photo is decoded once for at most so many tiles. More would make the batches too alike.
constexpr double kMostTilesOfVisit = 16;

/// LVIS's repeat factors: a class that is in a share f of the images wants them sqrt(threshold / f) times,
/// and an image goes by its rarest class.
std::vector<double> running_repeats(const Dataset& dataset, double threshold) {
    const size_t classes = dataset.class_count();
    std::vector<size_t> images_with(classes), latest(classes, SIZE_MAX);
    for (size_t image = 0; image < dataset.size(); ++image) {
        for (const Truth& truth : dataset.truths(image)) {
            if (std::exchange(latest[truth.class_id], image) != image) ++images_with[truth.class_id];
        }
    }
    const auto count = static_cast<double>(dataset.size());
    std::vector<double> sums(dataset.size());
    double sum = 0;
    for (size_t image = 0; image < dataset.size(); ++image) {
        size_t fewest = dataset.size();
        for (const Truth& truth : dataset.truths(image))
            fewest = std::min(fewest, images_with[truth.class_id]);
        sums[image] = sum += std::max(1.0, std::sqrt(threshold * count / static_cast<double>(fewest)));
    }
    return sums;
}

}  // namespace

// A Feistel network permutes the numbers of a fixed width. Applying it until the result is below `count`
// makes that a permutation of the images.
uint64_t image_at(uint64_t place, uint64_t count, uint64_t seed) {
    constexpr uint64_t kRounds = 8;
    const uint64_t key = Random(seed, Purpose::order, {place / count}).bits();
    const int half = std::max(3, (static_cast<int>(std::bit_width(count - 1)) + 1) / 2);
    const uint64_t mask = (uint64_t{1} << half) - 1;
    uint64_t index = place % count;
    do {
        for (uint64_t round = 0; round < kRounds; ++round) {
            const uint64_t low = index & mask;
            index = low << half | ((index >> half) ^ (mix_bits(key + (round << 40) + low) & mask));
        }
    } while (index >= count);
    return index;
}

SampleOrder::SampleOrder(const Dataset& dataset, const LoaderOptions& options)
    : images_(dataset.size()), seed_(options.seed) {
    const AugmentSettings& augment = options.augment;
    if (augment.rare_classes > 0) repeats_ = running_repeats(dataset, augment.rare_classes);
    if (!augment.tile) return;
    const double tiles = samples_per_image(dataset, augment, {options.width, options.height});
    tiles_of_visit_ = static_cast<uint64_t>(std::min(tiles, kMostTilesOfVisit));
}

size_t SampleOrder::at(uint64_t place) const {
    if (tiles_of_visit_ > 0) {
        // A few photos take turns. Their visits end at different times, which spreads out the decoding.
        constexpr uint64_t kSeats = RecentPhotos::kInUse;
        const uint64_t seat = place % kSeats;
        place = (place / kSeats + seat * tiles_of_visit_ / kSeats) / tiles_of_visit_ * kSeats + seat;
    }
    if (repeats_.empty()) return image_at(place, images_, seed_);
    // A pass picks at even distances along the repeats, from a start of its own. So every image comes the
    // whole number of times just below or above its due, and a pass has a fixed length.
    const double length = std::ceil(repeats_.back());
    const auto count = static_cast<uint64_t>(length);
    const double start = Random(seed_, Purpose::order, {place / count, 1}).uniform();
    return image_holding((static_cast<double>(image_at(place, count, seed_)) + start) * repeats_.back() /
                         length);
}

size_t SampleOrder::draw(Random& random) const {
    if (repeats_.empty()) return random.below(images_);
    return image_holding(static_cast<double>(random.bits() >> 11) * 0x1p-53 * repeats_.back());
}

size_t SampleOrder::image_holding(double position) const {
    return std::upper_bound(repeats_.begin(), repeats_.end() - 1, position) - repeats_.begin();
}

}  // namespace stoker
