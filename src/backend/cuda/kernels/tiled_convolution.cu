#include <algorithm>
#include <climits>
#include <iterator>
#include <utility>

#include "backend/cuda/kernels/divisor.cuh"
#include "backend/cuda/kernels/ending.cuh"
#include "backend/cuda/kernels/tensor_cores.cuh"
#include "backend/cuda/kernels/tiling.cuh"

// A whole layer in one launch, as a product of two matrices: one has a row for each output pixel's window,
// and the other for each filter. The windows are read where they lie. A block computes one tile of pixels by
// filters, while the next pieces of both matrices are on their way into shared memory.

namespace stoker::cuda {
namespace {

/// The values that one copy moves.
constexpr int kChunk = kTensorCoreWidth;
constexpr int kWarpThreads = 32, kFragmentSide = 16;

struct TileShape {
    int pixels, filters;
    int depth;  ///< The values of each row in one stage.
    /// The warps form a grid. With several layers of them, each takes a part of a stage's depth.
    int warps_down, warps_across, warp_layers;
    int stages;
    bool gathers;  ///< It reads the windows value by value, and so takes any channels, and bytes.
};

/// The small tiles spread a single image over the whole device. None needs more than 48 KB.
constexpr TileShape kTileShapes[] = {{128, 128, 32, 2, 2, 1, 3, false}, {128, 64, 32, 2, 2, 1, 3, false},
                                     {128, 32, 32, 4, 1, 1, 3, false},  {64, 64, 64, 2, 2, 2, 3, false},
                                     {64, 32, 64, 2, 1, 4, 4, false},   {32, 32, 128, 1, 1, 8, 3, false},
                                     {128, 32, 32, 4, 1, 1, 2, true}};
constexpr int kTileCount = static_cast<int>(std::size(kTileShapes));

template <int index>
struct Tile {
    static constexpr int kPixels = kTileShapes[index].pixels, kFilters = kTileShapes[index].filters;
    static constexpr int kDepth = kTileShapes[index].depth, kStages = kTileShapes[index].stages;
    static constexpr int kWarpsDown = kTileShapes[index].warps_down;
    static constexpr int kWarpsAcross = kTileShapes[index].warps_across;
    static constexpr int kWarpLayers = kTileShapes[index].warp_layers;
    static constexpr bool kGathers = kTileShapes[index].gathers;

    static constexpr int kThreads = kWarpThreads * kWarpsDown * kWarpsAcross * kWarpLayers;
    static constexpr int kWarpPixels = kPixels / kWarpsDown, kWarpFilters = kFilters / kWarpsAcross;
    /// A stage has the rows of the windows, and below them those of the filters.
    static constexpr int kRowChunks = kDepth / kChunk, kStageChunks = (kPixels + kFilters) * kRowChunks;
    static constexpr int kChunks = kStages * kStageChunks;
    static constexpr int kRowsAtOnce = kThreads / kRowChunks;

    /// At the end the stages' memory holds the sums, of one band of pixels at a time.
    static constexpr int kSumsStride = kFilters + 8, kRoomForSums = kChunks * 4 / kSumsStride / kWarpLayers;
    static constexpr int kBandPixels = kRoomForSums >= kPixels ? kPixels : kWarpPixels;
    static_assert(kRoomForSums >= kBandPixels && kRowsAtOnce % 8 == 0 && kFilters % kRowsAtOnce == 0);

    /// A row's chunks are shuffled, so that the same chunk of eight rows lies in eight different banks.
    static __device__ __forceinline__ int place(int row, int chunk) {
        return row * kRowChunks + (chunk ^ (kRowChunks == 4 ? row >> 1 & 3 : row & 7));
    }
};

/// The two matrices. Every offset into them fits an int.
struct Product {
    const void* x;
    const void* kernel;
    bool x_is_bytes;
    int height, width, pixel_stride;
    int stride_y, stride_x, padding, dilation;
    Divisor channels, size, filter_tiles;
    PixelGrid y_grid;
    int pixels, filters;
    int depth, kernel_stride;
};

/// Where one value of a window lies, from the window's corner.
struct WindowCell {
    int down, across, offset;
    bool exists;

    __device__ __forceinline__ WindowCell(const Product& p, int index) : exists(index < p.depth) {
        const int cell = p.channels.quotient(index), row = p.size.quotient(cell);
        down = row * p.dilation;
        across = (cell - row * p.size.value()) * p.dilation;
        offset = exists ? (down * p.width + across) * p.pixel_stride + index - cell * p.channels.value() : 0;
    }
};

/// One thread's share of filling the stages: the same chunk of several rows.
template <typename T, typename Tile>
class StageFiller {
public:
    __device__ __forceinline__ StageFiller(const Product& p, int first_pixel, int first_filter)
        : chunk_(static_cast<int>(threadIdx.x % Tile::kRowChunks)),
          row_(static_cast<int>(threadIdx.x / Tile::kRowChunks)) {
        // Rows past the end repeat the last one. Their sums are dropped.
#pragma unroll
        for (int i = 0; i < kWindows; ++i) {
            const Position at =
                p.y_grid.position(smaller(first_pixel + row_ + i * Tile::kRowsAtOnce, p.pixels - 1));
            top_[i] = at.row * p.stride_y - p.padding;
            left_[i] = at.column * p.stride_x - p.padding;
            corner_[i] = ((at.image * p.height + top_[i]) * p.width + left_[i]) * p.pixel_stride;
        }
#pragma unroll
        for (int i = 0; i < kFilters; ++i)
            filter_[i] =
                smaller(first_filter + row_ + i * Tile::kRowsAtOnce, p.filters - 1) * p.kernel_stride;
    }

    __device__ __forceinline__ void fill(const Product& p, int step, uint4* stage) const {
        const int index = step * Tile::kDepth + chunk_ * kChunk;
        uint4* const own = stage + Tile::place(row_, chunk_);
        const bool exists = index < p.kernel_stride;
#pragma unroll
        for (int i = 0; i < kFilters; ++i) {
            start_copy<false>(own + (kWindows + i) * Tile::kThreads,
                              static_cast<const T*>(p.kernel) + (exists ? filter_[i] + index : 0), exists);
        }
        if constexpr (Tile::kGathers) {
            gather_windows(p, index, own);
        } else {
            copy_windows(p, index, own);
        }
    }

private:
    static constexpr int kWindows = Tile::kPixels / Tile::kRowsAtOnce;
    static constexpr int kFilters = Tile::kFilters / Tile::kRowsAtOnce;

    __device__ __forceinline__ bool is_inside(const Product& p, int window, const WindowCell& cell) const {
        return cell.exists &&
               static_cast<unsigned>(top_[window] + cell.down) < static_cast<unsigned>(p.height) &&
               static_cast<unsigned>(left_[window] + cell.across) < static_cast<unsigned>(p.width);
    }

    __device__ __forceinline__ void copy_windows(const Product& p, int index, uint4* own) const {
        const WindowCell cell(p, index);
#pragma unroll
        for (int i = 0; i < kWindows; ++i) {
            const bool inside = is_inside(p, i, cell);
            start_copy<true>(own + i * Tile::kThreads,
                             static_cast<const T*>(p.x) + (inside ? corner_[i] + cell.offset : 0), inside);
        }
    }

    /// Both 16-bit types hold every byte exactly.
    __device__ __forceinline__ void gather_windows(const Product& p, int index, uint4* own) const {
        float values[kWindows][kChunk];
        const auto gather = [&](const auto* x) {
#pragma unroll
            for (int j = 0; j < kChunk; ++j) {
                const WindowCell cell(p, index + j);
#pragma unroll
                for (int i = 0; i < kWindows; ++i)
                    values[i][j] =
                        is_inside(p, i, cell) ? static_cast<float>(x[corner_[i] + cell.offset]) : 0;
            }
        };
        p.x_is_bytes ? gather(static_cast<const uint8_t*>(p.x)) : gather(static_cast<const T*>(p.x));
#pragma unroll
        for (int i = 0; i < kWindows; ++i) own[i * Tile::kThreads] = Pack<T, kChunk>::of(values[i]).words[0];
    }

    int chunk_, row_;
    int top_[kWindows], left_[kWindows], corner_[kWindows];
    int filter_[kFilters];
};

/// One warp's part of the tile.
template <typename T, typename Tile>
class WarpSums {
public:
    __device__ __forceinline__ WarpSums() {
        const auto warp = static_cast<int>(threadIdx.x / kWarpThreads);
        first_filter_ = warp % Tile::kWarpsAcross * Tile::kWarpFilters;
        first_pixel_ = warp / Tile::kWarpsAcross % Tile::kWarpsDown * Tile::kWarpPixels;
        layer_ = Tile::kWarpLayers > 1 ? warp / (Tile::kWarpsAcross * Tile::kWarpsDown) : 0;
    }

    __device__ __forceinline__ void add(const uint4* stage) {
        constexpr int kSteps = Tile::kDepth / kFragmentSide / Tile::kWarpLayers;
#pragma unroll
        for (int step = 0; step < kSteps; ++step) {
            const int first_chunk = 2 * (layer_ * kSteps + step);
            // The shuffle repeats after eight rows, so whole fragments only add an offset.
            const auto rows_from = [&](int first_row) {
                return [=](unsigned row, unsigned side) {
                    return stage + first_row * Tile::kRowChunks + Tile::place(row, first_chunk + side);
                };
            };
            FilterFragment<T> filters[kAcross];
#pragma unroll
            for (int j = 0; j < kAcross; ++j)
                filters[j].load(rows_from(Tile::kPixels + first_filter_ + j * kFragmentSide));
            PixelFragment<T> pixels[kDown];
#pragma unroll
            for (int i = 0; i < kDown; ++i) pixels[i].load(rows_from(first_pixel_ + i * kFragmentSide));
#pragma unroll
            for (int i = 0; i < kDown; ++i) {
#pragma unroll
                for (int j = 0; j < kAcross; ++j) multiply_add<T>(pixels[i], filters[j], sums_[i][j]);
            }
        }
    }

    /// Into [layers][pixels of the band][filters], if they are in the band that starts at that pixel.
    __device__ __forceinline__ void store(int band, float* all) const {
        if (first_pixel_ < band || first_pixel_ >= band + Tile::kBandPixels) return;
        const auto lane = static_cast<int>(threadIdx.x % kWarpThreads);
        const int row = layer_ * Tile::kBandPixels + first_pixel_ - band + lane / 4;
        float* const own = all + (row * Tile::kSumsStride + first_filter_ + lane % 4 * 2);
#pragma unroll
        for (int i = 0; i < 2 * kDown; ++i) {
#pragma unroll
            for (int j = 0; j < 2 * kAcross; ++j) {
                const float(&four)[4] = sums_[i / 2][j / 2][j % 2];
                const int first = i % 2 * 2;
                const float pair[2] = {four[first], four[first + 1]};
                const int offset = 8 * (i * Tile::kSumsStride + j);
                Pack<float, 2>::of(pair).store(own + offset);
            }
        }
    }

private:
    static constexpr int kDown = Tile::kWarpPixels / kFragmentSide,
                         kAcross = Tile::kWarpFilters / kFragmentSide;

    int first_pixel_, first_filter_, layer_;
    float sums_[kDown][kAcross][2][4] = {};
};

/// Adjacent threads take adjacent packs of N filters, so that what they write lies together.
template <int N, typename Tile, typename T>
__device__ __forceinline__ void end_band(const Product& p, const Ending<T>& ending, const float* sums,
                                         int first_pixel, int first_filter) {
    constexpr int kPacks = Tile::kFilters / N, kStep = Tile::kThreads / kPacks;
    const int column = static_cast<int>(threadIdx.x % kPacks) * N, filter = first_filter + column;
    const int rows = smaller(p.pixels - first_pixel, int{Tile::kBandPixels});
    auto row = static_cast<int>(threadIdx.x / kPacks);
    if (filter >= p.filters || row >= rows) return;
    float bias[N];
    ending.load_bias(filter, bias);
    Pack<T, N> next_addend = ending.template load_addend<N>(first_pixel + row, filter);
#pragma unroll 1
    for (; row < rows; row += kStep) {
        const Pack<T, N> addend = next_addend;
        if (row + kStep < rows)
            next_addend = ending.template load_addend<N>(first_pixel + row + kStep, filter);
        float total[N] = {};
#pragma unroll
        for (int layer = 0; layer < Tile::kWarpLayers; ++layer) {
            float part[N];
            Pack<float, N>::load(sums + ((layer * Tile::kBandPixels + row) * Tile::kSumsStride + column))
                .unpack(part);
#pragma unroll
            for (int i = 0; i < N; ++i) total[i] = layer == 0 ? part[i] : total[i] + part[i];
        }
        ending.store(first_pixel + row, filter, total, bias, addend);
    }
}

template <typename T, typename Tile>
__global__ void __launch_bounds__(Tile::kThreads, 2)
    tiled_convolution_kernel(Product p, Ending<T> ending, bool ends_in_packs) {
    __shared__ uint4 stages[Tile::kChunks];
    // Blocks that run at the same time share their windows.
    const int pixel_tile = p.filter_tiles.quotient(blockIdx.x);
    const int first_pixel = pixel_tile * Tile::kPixels;
    const int first_filter =
        (static_cast<int>(blockIdx.x) - pixel_tile * p.filter_tiles.value()) * Tile::kFilters;
    const int steps = divide_up(p.depth, int{Tile::kDepth});

    const StageFiller<T, Tile> filler(p, first_pixel, first_filter);
    await_turn();
#pragma unroll
    for (int step = 0; step < Tile::kStages - 1; ++step) {
        if (step < steps) filler.fill(p, step, stages + step * Tile::kStageChunks);
        close_copy_group();
    }
    WarpSums<T, Tile> sums;
    int ready = 0, spare = Tile::kChunks - Tile::kStageChunks;
#pragma unroll 1
    for (int step = 0; step < steps; ++step) {
        wait_for_copy_groups<Tile::kStages - 2>();
        __syncthreads();
        if (step + Tile::kStages - 1 < steps) filler.fill(p, step + Tile::kStages - 1, stages + spare);
        close_copy_group();
        sums.add(stages + ready);
        spare = ready;
        ready = ready + Tile::kStageChunks == Tile::kChunks ? 0 : ready + Tile::kStageChunks;
    }
    wait_for_copy_groups<0>();

    auto* const shared_sums = reinterpret_cast<float*>(stages);
#pragma unroll 1
    for (int band = 0; band < Tile::kPixels; band += Tile::kBandPixels) {
        __syncthreads();
        sums.store(band, shared_sums);
        __syncthreads();
        ends_in_packs ? end_band<kChunk, Tile>(p, ending, shared_sums, first_pixel + band, first_filter)
                      : end_band<1, Tile>(p, ending, shared_sums, first_pixel + band, first_filter);
    }
}

int window_depth(const ConvolutionShape& s) {
    return s.size * s.size * s.channels;
}

size_t count_tiles(const TileShape& tile, const ConvolutionShape& s) {
    return divide_up<size_t>(s.output(nullptr).pixels(), tile.pixels) * divide_up(s.filters, tile.filters);
}

template <typename T, int... indices>
void launch_tile(const Lane& lane, int tile, size_t blocks, const Product& product, const LayerEnding& ending,
                 std::integer_sequence<int, indices...> /*all*/) {
    constexpr int kThreads[] = {Tile<indices>::kThreads...};
    void (*const kernels[])(Product, Ending<T>, bool) = {tiled_convolution_kernel<T, Tile<indices>>...};
    launch_early(lane.launches_early, kernels[tile], dim3(static_cast<unsigned>(blocks)),
                 dim3(kThreads[tile]), lane.stream, product, Ending<T>(ending),
                 packs_evenly(ending.y, kChunk) && packs_evenly(ending.addend, kChunk));
}

}  // namespace

std::vector<int> suitable_tiles(const Lane& lane, const ConvolutionShape& shape, const Tensor& x) {
    const size_t padded_rows =
        static_cast<size_t>(shape.images) * shape.height + 2 * size_t{1} * shape.padding + 1;
    const size_t reached = padded_rows * (shape.width + 2 * shape.padding) * x.stride;
    const size_t largest = std::max({reached, shape.kernel_count(), shape.output(nullptr).pixels()});
    if (shape.type == DataType::f32 || shape.groups > 1 || largest > INT_MAX / 2) return {};

    const bool must_gather = x.type == DataType::u8 || !packs_evenly(x, kChunk);
    std::vector<int> tiles;
    for (int tile = 0; tile < kTileCount; ++tile) {
        if (kTileShapes[tile].gathers == must_gather) tiles.push_back(tile);
    }
    // The values that the busiest multiprocessor moves, in and out.
    std::ranges::stable_sort(tiles, {}, [&](int index) {
        const TileShape& tile = kTileShapes[index];
        const size_t loaded = static_cast<size_t>(tile.pixels + tile.filters) *
                              divide_up(window_depth(shape), tile.depth) * tile.depth;
        const size_t summed = static_cast<size_t>(tile.pixels) * tile.filters * tile.warp_layers;
        return divide_up<size_t>(count_tiles(tile, shape), lane.multiprocessors) * (loaded + summed);
    });
    return tiles;
}

std::string tile_name(int tile) {
    const TileShape& shape = kTileShapes[tile];
    return std::to_string(shape.pixels).append("x").append(std::to_string(shape.filters));
}

void convolve_in_tiles(const Lane& lane, int tile, const ConvolutionShape& shape, const Tensor& x,
                       const void* kernel, const LayerEnding& ending) {
    const Product product{x.data,
                          kernel,
                          x.type == DataType::u8,
                          shape.height,
                          shape.width,
                          x.stride,
                          shape.stride_y,
                          shape.stride_x,
                          shape.padding,
                          shape.dilation,
                          Divisor(shape.channels),
                          Divisor(shape.size),
                          Divisor(divide_up(shape.filters, kTileShapes[tile].filters)),
                          PixelGrid(ending.y),
                          static_cast<int>(ending.y.pixels()),
                          shape.filters,
                          window_depth(shape),
                          divide_up(window_depth(shape), kChunk) * kChunk};
    const size_t blocks = count_tiles(kTileShapes[tile], shape);
    constexpr auto kAll = std::make_integer_sequence<int, kTileCount>();
    shape.type == DataType::f16 ? launch_tile<__half>(lane, tile, blocks, product, ending, kAll)
                                : launch_tile<__nv_bfloat16>(lane, tile, blocks, product, ending, kAll);
}

}  // namespace stoker::cuda
