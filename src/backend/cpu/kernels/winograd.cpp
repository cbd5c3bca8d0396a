#include "backend/cpu/kernels/activation.h"
#include "backend/cpu/kernels/panel.h"
#include "backend/cpu/kernels/storage.h"
#include "backend/cpu/kernels/winograd_square.h"

namespace stoker::STOKER_LEVEL {
namespace {

/// One vector of each of a set of matrices.
template <int side>
struct MatrixCells {
    float* first;
    ptrdiff_t spacing;

    STOKER_INLINE MatrixCells(const TileMatrices& m, size_t row, int column)
        : first(m.first.data + row * m.first.row_step + column_offset(m.first, column)), spacing(m.spacing) {}

    STOKER_INLINE Vector operator()(int row, int column) const {
        return load_vector(first + matrix_of<side>(row, column) * spacing);
    }
    STOKER_INLINE void operator()(int row, int column, Vector value) const {
        store_vector(first + matrix_of<side>(row, column) * spacing, value);
    }
};

/// The pixels of a tile; null where it has none.
template <int side, typename T>
struct TilePixels {
    T* cells[side * side];

    STOKER_INLINE TilePixels(const Tensor& t, const TileGrid& grid, size_t tile) {
        const int32_t* rows = grid.rows + side * (tile / grid.across);
        const int32_t* columns = grid.columns + side * (tile % grid.across);
        for (int i = 0; i < side; ++i) {
            for (int j = 0; j < side; ++j)
                cells[i * side + j] =
                    (rows[i] | columns[j]) >= 0 ? t.pixel<T>(rows[i] + columns[j]) : nullptr;
        }
    }
};

/// Once for each cache line of a pixel's channels.
template <typename T>
STOKER_INLINE void prefetch_channel(const T* pixel, ptrdiff_t channel) {
    if (channel * sizeof(T) % (kLineFloats * sizeof(float)) == 0)
        prefetch(reinterpret_cast<const float*>(pixel + channel));
}

/// So many vectors of each cell of a tile are gathered at once.
constexpr ptrdiff_t kGathered = 4;

/// What to gather: some channels, from `first` on, of one tile.
struct Gathering {
    const Tensor& x;
    const ChannelMap* map;
    const int32_t *rows, *columns;
    int side, first;
};

/// Stands for the activation where there is no map.
struct Unmapped {};

template <int vectors, typename T, typename Function>
void gather(const Gathering& from, const Function activation, Vector* values) {
    constexpr bool kMapped = !std::is_same_v<Function, Unmapped>;
    [[maybe_unused]] Vector gain[vectors], offset[vectors];
    if constexpr (kMapped) {
        unrolled<vectors>([&](ptrdiff_t v) {
            gain[v] = load_vector(from.map->gain + from.first + v * kLanes);
            offset[v] = load_vector(from.map->offset + from.first + v * kLanes);
        });
    }
    const T* const first = from.x.pixel<T>(0) + from.first;
    const ptrdiff_t stride = from.x.stride;
    const ptrdiff_t next_tile = stride * (from.side / 4) * 4;
    const int32_t *const columns = from.columns, *const end = columns + from.side;
    for (int i = 0; i < from.side; ++i) {
        const int32_t row = from.rows[i];
        for (const int32_t* column = columns; column != end; ++column, values += kGathered) {
            if ((row | *column) < 0) {
                unrolled<vectors>([&](int v) { values[v] = 0.F; });
                continue;
            }
            const T* pixel = first + (row + *column) * stride;
            unrolled<vectors>([&](ptrdiff_t v) {
                prefetch_channel(pixel + next_tile, v * kLanes);
                Vector value = load_vector(pixel + v * kLanes);
                if constexpr (kMapped) value = activation.value(multiply_add(gain[v], value, offset[v]));
                values[v] = value;
            });
        }
    }
}

/// Returns how many vectors it took.
template <typename T>
int gather_cells(const Gathering& from, Vector* values) {
    const int left = (from.x.channels - from.first) / kLanes;
    const auto with = [&](auto activation) {
        if (left >= kGathered) return gather<kGathered, T>(from, activation, values);
        left >= 2 ? gather<2, T>(from, activation, values) : gather<1, T>(from, activation, values);
    };
    from.map != nullptr ? with_vector_activation(from.map->activation, with) : with(Unmapped{});
    return left >= kGathered ? kGathered : smaller(left, 2);
}

template <typename Rule>
void transform_gathered(const Vector* values, const MatrixCells<Rule::kOut> out) {
    transform_square<Rule>(
        [&](int row, int column) { return values[(row * Rule::kIn + column) * kGathered]; }, out);
}

template <typename Rule>
void transform_tiles(const Tensor& x, const ChannelMap* map, const TileRange& tiles, const TileMatrices& v) {
    const TileGrid& grid = tiles.grid;
    int (*gather_next)(const Gathering&, Vector*) = nullptr;
    with_storage(x.type, [&](auto value) { gather_next = gather_cells<decltype(value)>; });
    for (size_t i = 0; i < tiles.count; ++i) {
        const size_t tile = tiles.first + i;
        Gathering from{x,
                       map,
                       grid.rows + Rule::kIn * (tile / grid.across),
                       grid.columns + Rule::kIn * (tile % grid.across),
                       Rule::kIn,
                       0};
        while (from.first < x.channels) {
            Vector values[Rule::kIn * Rule::kIn * kGathered];
            const int vectors = gather_next(from, values);
            for (int k = 0; k < vectors; ++k, from.first += kLanes)
                transform_gathered<Rule>(values + k, {v, i, from.first});
        }
    }
}

template <typename Rule, typename T>
void restore_tiles_as(const TileMatrices& m, const TileRange& tiles, const Tensor& y) {
    const ptrdiff_t next_tile = ptrdiff_t{Rule::kOut} * y.stride;
    for (size_t i = 0; i < tiles.count; ++i) {
        const TilePixels<Rule::kOut, T> pixels(y, tiles.grid, tiles.first + i);
        for (int c = 0, channels = y.channels; c < channels; c += kLanes) {
            transform_square<Rule>(MatrixCells<Rule::kIn>(m, i, c), [&](int row, int column, Vector value) {
                T* pixel = pixels.cells[row * Rule::kOut + column];
                if (pixel == nullptr) return;
                // A store that misses the cache holds up those behind it, and a prefetch does not.
                prefetch_channel(pixel + next_tile, c);
                store_vector(pixel + c, value);
            });
        }
    }
}

template <typename Rule>
void restore_tiles(const TileMatrices& m, const TileRange& tiles, const Tensor& y) {
    with_storage(y.type, [&](auto value) { restore_tiles_as<Rule, decltype(value)>(m, tiles, y); });
}

template <typename T>
size_t measure_tiles_as(const Tensor& y, const TileRange& tiles, const Moments& moments) {
    size_t measured = 0;
    for (size_t tile = 0; tile < tiles.count; ++tile) {
        TilePixels<4, T> pixels(y, tiles.grid, tiles.first + tile);
        int count = 0;
        for (T* pixel : pixels.cells) {
            if (pixel != nullptr) pixels.cells[count++] = pixel;
        }
        for (int c = 0; c < y.channels; c += kLanes) {
            // Every tile has a pixel.
            const Vector shift =
                tile == 0 ? load_vector(pixels.cells[0] + c) : load_vector(moments.shift + c);
            Vector sum = 0.F, squares = 0.F;
            for (int i = 0; i < count; ++i) {
                const Vector value = load_vector(pixels.cells[i] + c) - shift;
                sum = sum + value;
                squares = multiply_add(value, value, squares);
            }
            store_vector(moments.shift + c, shift);
            store_vector(moments.sums + c, tile == 0 ? sum : load_vector(moments.sums + c) + sum);
            store_vector(moments.squares + c,
                         tile == 0 ? squares : load_vector(moments.squares + c) + squares);
        }
        measured += count;
    }
    return measured;
}

size_t measure_tiles(const Tensor& y, const TileRange& tiles, const Moments& moments) {
    size_t measured = 0;
    with_storage(y.type,
                 [&](auto value) { measured = measure_tiles_as<decltype(value)>(y, tiles, moments); });
    return measured;
}

/// One row of `u`; cell i of its kernels starts at cells + i * step.
template <typename Rule>
void transform_kernel_row(const float* cells, ptrdiff_t step, size_t u_row, int first_column, int columns,
                          const TileMatrices& u) {
    for (int c = 0; c < columns; c += kLanes) {
        transform_square<Rule>(
            [&](int row, int column) { return load_vector(cells + (3 * row + column) * step + c); },
            MatrixCells<Rule::kOut>(u, u_row, first_column + c));
    }
}

template <typename Rule>
void transform_kernel(const float* kernel, int channels, int filters, const TileMatrices& u) {
    constexpr int kGroup = 32;
    constexpr ptrdiff_t kRow = ptrdiff_t{9} * kPanel;
    for (int filter = 0; filter < filters; filter += kPanel) {
        const int width = smaller(kPanel, filters - filter);
        for (int first = 0; first < channels; first += kGroup) {
            const int count = smaller(kGroup, channels - first);
            float turned[kGroup * kRow];  // [channel][cell][filter]
            for (ptrdiff_t cell = 0; cell < 9; ++cell) {
                transpose(kernel + (ptrdiff_t{9} * filter + cell) * channels + first, ptrdiff_t{9} * channels,
                          width, count, turned + cell * kPanel, kRow);
            }
            for (int c = 0; c < count; ++c)
                transform_kernel_row<Rule>(turned + c * kRow, kPanel, first + c, filter, width, u);
        }
    }
}

template <typename Rule>
void transform_mirrored_kernel(const float* kernel, int channels, int filters, int columns,
                               const TileMatrices& u) {
    for (ptrdiff_t filter = 0; filter < filters; ++filter)
        transform_kernel_row<Rule>(kernel + (filter * 9 + 8) * channels, -ptrdiff_t{channels}, filter, 0,
                                   columns, u);
}

template <typename Rule>
void add_kernel_delta(const TileMatrices& du, int channels, int filters, float* kernel_delta) {
    for (ptrdiff_t filter = 0; filter < filters; ++filter) {
        for (int c = 0; c < channels; c += kLanes) {
            float* out = kernel_delta + filter * 9 * channels + c;
            transform_square<Rule>(MatrixCells<Rule::kIn>(du, filter, c),
                                   [&](int row, int column, Vector value) {
                                       float* at = out + ptrdiff_t{3 * row + column} * channels;
                                       store_vector(at, load_vector(at) + value);
                                   });
        }
    }
}

template <typename Rules>
WinogradTransforms transforms_of() {
    return {.input = transform_tiles<typename Rules::Input>,
            .backward_input = transform_tiles<typename Rules::BackwardInput>,
            .output_delta = transform_tiles<typename Rules::OutputDelta>,
            .output = restore_tiles<typename Rules::Output>,
            .backward_output = restore_tiles<typename Rules::BackwardOutput>,
            .kernel = transform_kernel<typename Rules::Kernel>,
            .mirrored_kernel = transform_mirrored_kernel<typename Rules::Kernel>,
            .add_kernel_delta = add_kernel_delta<typename Rules::KernelDelta>};
}

}  // namespace

WinogradKernels winograd_kernels() {
    return {transforms_of<StrideOne>(), transforms_of<StrideTwo>(), measure_tiles};
}

}  // namespace stoker::STOKER_LEVEL
