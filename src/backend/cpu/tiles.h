#pragma once

#include <vector>

#include "backend/cpu/team.h"

namespace stoker {

/// Winograd's tiles over a batch. Images may share tiles: they then lie side by side with one cell of zeros
/// between them, which for 13x13 takes a quarter fewer tiles than padding each to 16x16.
class Tiles {
public:
    Tiles(const ConvolutionShape& shape, bool shared);

    size_t count() const { return rows_.size() / 6 * (columns_.size() / 6); }
    /// At most `limit`, from `first` on.
    TileRange range(size_t first, size_t limit) const {
        return {
            {rows_.data(), columns_.data(), columns_.size() / 6}, first, std::min(limit, count() - first)};
    }

private:
    std::vector<int32_t> rows_, columns_;
};

/// The size and layout of TileMatrices.
class MatricesLayout {
public:
    static MatricesLayout by_rows(const Team& team, size_t rows, int columns);
    static MatricesLayout by_panels(const Team& team, size_t rows, int columns);

    size_t floats() const { return static_cast<size_t>(TileMatrices::kCount) * spacing_; }
    /// From a row, and from a column that starts a panel, on.
    TileMatrices at(float* memory, size_t row = 0, int column = 0) const {
        return {{memory + row * row_step_ + column / panel_ * panel_step_, row_step_, panel_step_}, spacing_};
    }

private:
    MatricesLayout(int panel, ptrdiff_t row_step, ptrdiff_t panel_step, size_t floats);

    int panel_;
    ptrdiff_t row_step_, panel_step_, spacing_;
};

/// Of c = a * b, or of c = transpose(a) * b, for each of the 36. `a` is laid out by rows.
struct TileProducts {
    int rows, columns, depth;
    bool transposed = false, adds = false, streams_b = false;
};

void multiply_matrices(const Team& team, const TileProducts& products, const TileMatrices& a,
                       const TileMatrices& b, const TileMatrices& c);

}  // namespace stoker
