#pragma once

#include "backend/cpu/kernels.h"
#include "backend/cpu/kernels/vector.h"

namespace stoker::STOKER_LEVEL {

/// The columns of a product that the registers hold at once.
constexpr int kPanel = 2 * kLanes;

/// Where a column lies in a row of Panels.
template <typename T>
STOKER_INLINE ptrdiff_t column_offset(const Panels<T>& matrix, ptrdiff_t column) {
    return column / kPanel * matrix.panel_step + column % kPanel;
}

/// target[j][i] = source[i][j], for i below `rows` and j below `columns`.
STOKER_INLINE void transpose(const float* source, ptrdiff_t source_step, int rows, int columns, float* target,
                             ptrdiff_t target_step) {
    const int whole_rows = rows / 4 * 4, whole_columns = columns / 4 * 4;
    for (int i = 0; i < whole_rows; i += 4) {
        for (int j = 0; j < whole_columns; j += 4)
            transpose_4x4(source + i * source_step + j, source_step, target + j * target_step + i,
                          target_step);
    }
    for (int i = whole_columns < columns ? 0 : whole_rows; i < rows; ++i) {
        for (int j = i < whole_rows ? whole_columns : 0; j < columns; ++j)
            target[j * target_step + i] = source[i * source_step + j];
    }
}

}  // namespace stoker::STOKER_LEVEL
