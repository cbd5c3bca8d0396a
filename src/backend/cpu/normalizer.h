#pragma once

#include <vector>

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
    ChannelMap prepare_map(const Normalization& normalization, int channels, int fold);

    /// Runs add(begin, end, first, second) over all pixels of `x`, and leaves the two sums of each of
    /// `channels` in totals_.
    template <typename Adder>
    void sum_by_channel(const Tensor& x, int channels, Adder add);

    const Team& team_;
    // These grow to the widest layer in the first step and then stay.
    std::vector<float> gain_, offset_, mean_, linear_, constant_, partial_sums_;
    std::vector<double> piece_sums_, totals_;
};

}  // namespace stoker
