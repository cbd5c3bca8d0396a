#pragma once

#include <cmath>
#include <vector>

namespace stoker::test {

/// The length of the difference, over that of what is expected.
inline double relative_error(const std::vector<float>& found, const std::vector<float>& expected) {
    double errors = 0, squares = 0;
    for (size_t i = 0; i < expected.size(); ++i) {
        errors += std::pow(found[i] - expected[i], 2);
        squares += std::pow(expected[i], 2);
    }
    return std::sqrt(errors / squares);
}

}  // namespace stoker::test
