#pragma once

#include <vector>

#include "backend/cpu/channel_map.h"
#include "backend/cpu/team.h"

namespace stoker {

/// Batch norm, bias and activation, fused: two passes over a tensor forward and two backward.
class Normalizer {
public:
    explicit Normalizer(const Team& team) : team_(team) {}

    void statistics(const Tensor& x, const BatchStatistics& statistics);
    void forward(const Tensor& x, const Normalization& normalization, const Tensor& y);
    void backward(const Tensor& x, const Normalization& normalization, const Tensor& dy, const Tensor& dx,
                  const NormalizationDeltas& deltas);

private:
    /// Leaves NormalizeKernels::sum_deltas' two sums of each channel in totals_.
    void sum_deltas(const Tensor& x, const ChannelMap& map, const Tensor& dy);

    const Team& team_;
    ChannelMapper mapper_;
    AlignedFloats linear_, constant_, partial_sums_;
    std::vector<double> piece_sums_, totals_;
};

}  // namespace stoker
