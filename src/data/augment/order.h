#pragma once

#include <cstdint>
#include <vector>

#include "stoker/base/random.h"
#include "stoker/data/loader.h"

namespace stoker {

/// The image at a place in the run. Each pass over the `count` images is a shuffle of its own, which is
/// computed place by place: there is no table to build at the end of a pass, or to replay on a resume.
uint64_t image_at(uint64_t place, uint64_t count, uint64_t seed);

/// Which image each sample is made of. Any thread may ask.
class SampleOrder {
public:
    SampleOrder(const Dataset& dataset, const LoaderOptions& options);

    size_t at(uint64_t place) const;
    /// A further image for a sample. Each is as likely as it is common in a pass.
    size_t draw(Random& random) const;

private:
    /// `position` is below the sum of the repeats.
    size_t image_holding(double position) const;

    uint64_t images_, seed_;
    uint64_t tiles_of_visit_ = 0;  ///< With `tile`, the samples that a photo gives before it makes way.
    std::vector<double> repeats_;  ///< With `rare_classes`, the running sum of the images' repeats.
};

}  // namespace stoker
