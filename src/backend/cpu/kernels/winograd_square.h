#pragma once

#include "backend/cpu/kernels/winograd_rules.h"

namespace stoker::STOKER_LEVEL {

/// Applies a rule down the columns of a square of vectors and then along its rows, through read(row, column)
/// and write(row, column, value).
template <typename Rule, typename Reader, typename Writer>
STOKER_INLINE void transform_square(Reader read, Writer write) {
    Vector half[Rule::kOut][Rule::kIn];
    unrolled<Rule::kIn>([&](int column) STOKER_INLINE_LAMBDA {
        Vector in[Rule::kIn];
        Vector out[Rule::kOut];
        unrolled<Rule::kIn>([&](int row) { in[row] = read(row, column); });
        Rule::apply(in, out);
        unrolled<Rule::kOut>([&](int row) { half[row][column] = out[row]; });
    });
    unrolled<Rule::kOut>([&](int row) STOKER_INLINE_LAMBDA {
        Vector out[Rule::kOut];
        Rule::apply(half[row], out);
        unrolled<Rule::kOut>([&](int column) STOKER_INLINE_LAMBDA { write(row, column, out[column]); });
    });
}

}  // namespace stoker::STOKER_LEVEL
