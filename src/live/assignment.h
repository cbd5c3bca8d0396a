#pragma once

#include <span>
#include <vector>

namespace stoker {

constexpr int kUnassigned = -1;

/// Gives rows columns of their own so that the sum of the gains is greatest, and returns each row's column.
/// `gains` is finite, and row after row. A pair whose gain is not above 0 is never made.
std::vector<int> best_assignment(std::span<const float> gains, int rows, int columns);

}  // namespace stoker
