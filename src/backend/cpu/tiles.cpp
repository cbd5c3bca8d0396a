#include "backend/cpu/tiles.h"

#include "backend/cpu/bands.h"
#include "stoker/base/buffer.h"

namespace stoker {
namespace {

/// One axis of a TileGrid, for `images` in a line. Their cells are `step` pixels apart, and they
/// `image_step`.
std::vector<int32_t> lay_out(int images, int cells, bool shared, int step, int image_step) {
    const int pitch = static_cast<int>(round_up(cells, 4));
    std::vector<int32_t> pixels;
    // Where the side is a multiple of 4, the gap would cost tiles.
    if (shared && cells + 1 < pitch) {
        for (int start = 0; start < images * (cells + 1) - 1; start += 4) {
            for (int at = start - 1; at < start + 5; ++at) {
                const int image = at / (cells + 1), cell = at % (cells + 1);
                pixels.push_back(at >= 0 && image < images && cell < cells ? image * image_step + cell * step
                                                                           : -1);
            }
        }
        return pixels;
    }
    for (int start = 0; start < images * pitch; start += 4) {
        for (int cell = start % pitch - 1; cell < start % pitch + 5; ++cell)
            pixels.push_back(cell >= 0 && cell < cells ? start / pitch * image_step + cell * step : -1);
    }
    return pixels;
}

}  // namespace

Tiles::Tiles(const ConvolutionShape& s, bool shared) {
    const int image_pixels = s.height * s.width;
    // Four images of any side, with their gaps, fill whole tiles. More in a row would only lengthen it.
    for (const int across : {1, 2, 4}) {
        if (s.images % across != 0) continue;
        auto rows = lay_out(s.images / across, s.height, shared, s.width, across * image_pixels);
        auto columns = lay_out(across, s.width, shared, 1, image_pixels);
        if (across > 1 && rows.size() * columns.size() >= rows_.size() * columns_.size()) continue;
        rows_ = std::move(rows);
        columns_ = std::move(columns);
    }
}

// Matrices are an odd number of cache lines apart, so that the 36 values of a tile do not share a cache set.
MatricesLayout::MatricesLayout(int panel, ptrdiff_t row_step, ptrdiff_t panel_step, size_t floats)
    : panel_(panel),
      row_step_(row_step),
      panel_step_(panel_step),
      spacing_(static_cast<ptrdiff_t>(round_up(floats, 32) + 16)) {}

MatricesLayout MatricesLayout::by_rows(const Team& team, size_t rows, int columns) {
    const int panel = team.kernels().product.panel;
    return {panel, spread_stride(columns), panel, rows * spread_stride(columns)};
}

MatricesLayout MatricesLayout::by_panels(const Team& team, size_t rows, int columns) {
    const int panel = team.kernels().product.panel;
    return {panel, panel, static_cast<ptrdiff_t>(rows) * panel, rows * round_up(columns, panel)};
}

void multiply_matrices(const Team& team, const TileProducts& p, const TileMatrices& a, const TileMatrices& b,
                       const TileMatrices& c) {
    const ptrdiff_t start = 0;
    for (ptrdiff_t matrix = 0; matrix < TileMatrices::kCount; ++matrix) {
        team.kernels().product.multiply(
            {.rows = p.rows,
             .columns = p.columns,
             .depth = {&start, 1, p.depth},
             .a = a.first.data + matrix * a.spacing,
             .a_row_step = p.transposed ? 1 : a.first.row_step,
             .a_depth_step = p.transposed ? a.first.row_step : 1,
             .b = {b.first.data + matrix * b.spacing, b.first.row_step, b.first.panel_step},
             .streams_b = p.streams_b,
             .c = {c.first.data + matrix * c.spacing, c.first.row_step, c.first.panel_step},
             .adds = p.adds});
    }
}

}  // namespace stoker
