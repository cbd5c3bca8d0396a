// Winograd's method for inference, on the product of the links.

#include "backend/cpu/kernels/activation.h"
#include "backend/cpu/kernels/link.h"
#include "backend/cpu/kernels/storage.h"
#include "backend/cpu/kernels/winograd_square.h"

namespace stoker::STOKER_LEVEL {
namespace {

constexpr ptrdiff_t kTilePixels = 16, kMostVectors = 3;
/// So many tiles fill a cache line of a plane.
constexpr int kLineTiles = kLineFloats / kLanes;

STOKER_INLINE ptrdiff_t point_step(const TileBlock& block) {
    return kMostVectors * block.plane_step;
}

template <typename Rule, typename T>
STOKER_NEVER_INLINE void transform_tile(const void* const* cells, ptrdiff_t channel, float* target,
                                        ptrdiff_t product_step) {
    transform_square<Rule>(
        [&](int row, int column) STOKER_INLINE_LAMBDA {
            return load_vector(static_cast<const T*>(cells[row * Rule::kIn + column]) + channel);
        },
        [&](int row, int column, Vector value) STOKER_INLINE_LAMBDA {
            store_vector(target + matrix_of<Rule::kOut>(row, column) * product_step, value);
        });
}

template <typename Rule, typename T>
void transform_tiles(const TileBlock& block, int begin, int end) {
    constexpr ptrdiff_t kCells = Rule::kIn * Rule::kIn;
    for (ptrdiff_t first = 0; first < block.tiles; first += kLineTiles) {
        const ptrdiff_t last = smaller<ptrdiff_t>(first + kLineTiles, block.tiles);
        for (ptrdiff_t plane = begin; plane < end; ++plane) {
            for (ptrdiff_t tile = first; tile < last; ++tile) {
                transform_tile<Rule, T>(block.sources + tile * kCells, plane * kLanes,
                                        block.transformed + plane * block.plane_step + tile * kLanes,
                                        block.product_step);
            }
        }
    }
}

/// Fetches the same bytes of each pixel of a list, in `turns` even parts.
class PixelFetcher {
public:
    STOKER_INLINE PixelFetcher(const void* const* pixels, ptrdiff_t count, size_t first_byte, size_t bytes,
                               int turns)
        : next_(pixels),
          left_(count),
          in_turn_(count / turns + 1),
          begin_(first_byte),
          end_(first_byte + bytes) {}

    STOKER_INLINE void fetch() {
        for (ptrdiff_t i = 0; i < in_turn_ && left_ > 0; ++i, --left_, ++next_) {
            for (size_t at = begin_; at < end_; at += kLineFloats * sizeof(float))
                prefetch(reinterpret_cast<const float*>(static_cast<const std::byte*>(*next_) + at));
        }
    }

private:
    const void* const* next_;
    ptrdiff_t left_, in_turn_;
    size_t begin_, end_;
};

/// With a stride of 2, a point takes up to four products, which follow each other. Every output is the sum of
/// the point (1, 1) and others, so the bias starts that one.
template <int side>
void multiply_points(const TileBlock& block, const TilePanel& panel) {
    static constexpr float kZeros[kMostVectors * kLanes] = {};
    const int channels = block.planes * kLanes;
    // The transforms have too little arithmetic to hide a wait for memory, so their lines arrive meanwhile.
    const size_t size = size_of(block.type);
    PixelFetcher targets(block.targets, block.tiles * kTilePixels, size * panel.first_channel,
                         size * panel.vectors * kLanes, side * side);
    PixelFetcher sources(panel.ahead, panel.ahead_count, 0, size * channels, side * side);
    for (ptrdiff_t point = 0, product = 0; point < ptrdiff_t{side} * side; ++point) {
        const int terms = side == 6 ? 1 : (point / side < 4 ? 2 : 1) * (point % side < 4 ? 2 : 1);
        multiply_link(
            {.rows = 1,
             .pixels = block.tiles,
             .vectors = panel.vectors,
             .source = LinkSource{block.transformed + product * block.product_step, kLanes, 0,
                                  block.plane_step, 1, terms * channels, true, terms * block.product_step},
             .bias = point == side + 1 ? panel.epilogue.bias : kZeros,
             .weights = panel.weights + product * channels * panel.vectors * kLanes,
             .slope = 1,
             .target =
                 LinkTarget{panel.sums + point * point_step(block), kLanes, 0, block.plane_step, kLanes},
             .addend = nullptr,
             .addend_step = 0});
        product += terms;
        targets.fetch();
        sources.fetch();
    }
}

template <typename Rule>
STOKER_NEVER_INLINE void restore_tile(const float* sums, ptrdiff_t step, Rectifier rectifier,
                                      void* const* cells, ptrdiff_t channel) {
    transform_square<Rule>(
        [&](int row, int column)
            STOKER_INLINE_LAMBDA { return load_vector(sums + (row * Rule::kIn + column) * step); },
        [&](int row, int column, Vector value) STOKER_INLINE_LAMBDA {
            store_vector(static_cast<float*>(cells[row * 4 + column]) + channel, rectifier.value(value));
        });
}

/// From a tile's restored values, for all that the registers have not done.
template <typename T>
void store_tile(const TileBlock& block, const TilePanel& panel, ptrdiff_t tile, float* values) {
    const int width = panel.vectors * kLanes;
    activate_pixels(panel.epilogue.rest, {values, DataType::f32, 1, 1, kTilePixels, width, width});
    for (ptrdiff_t cell = tile * kTilePixels; cell < (tile + 1) * kTilePixels; ++cell) {
        for (int c = panel.first_channel; c < panel.first_channel + width; c += kLanes, values += kLanes) {
            Vector value = load_vector(values);
            if (block.addends != nullptr)
                value = value + load_vector(static_cast<const T*>(block.addends[cell]) + c);
            store_vector(static_cast<T*>(block.targets[cell]) + c, value);
        }
    }
}

template <typename Rule>
void finish_tiles(const TileBlock& block, const TilePanel& panel) {
    multiply_points<Rule::kIn>(block, panel);
    const bool is_direct =
        block.type == DataType::f32 && block.addends == nullptr && panel.epilogue.rest == Activation::linear;
    float values[kTilePixels * kMostVectors * kLanes];
    void* own_cells[kTilePixels];
    for (ptrdiff_t i = 0; i < kTilePixels; ++i) own_cells[i] = values + i * panel.vectors * kLanes;
    for (ptrdiff_t tile = 0; tile < block.tiles; ++tile) {
        for (ptrdiff_t v = 0; v < panel.vectors; ++v) {
            restore_tile<Rule>(panel.sums + v * block.plane_step + tile * kLanes, point_step(block),
                               {panel.epilogue.slope},
                               is_direct ? block.targets + tile * kTilePixels : own_cells,
                               (is_direct ? panel.first_channel : 0) + v * kLanes);
        }
        if (!is_direct)
            with_storage(block.type,
                         [&](auto stored) { store_tile<decltype(stored)>(block, panel, tile, values); });
    }
}

}  // namespace

void transform_link_tiles(const TileBlock& block, int begin, int end) {
    with_storage(block.type, [&](auto stored) {
        block.stride == 1 ? transform_tiles<StrideOne::Input, decltype(stored)>(block, begin, end)
                          : transform_tiles<StrideTwo::Input, decltype(stored)>(block, begin, end);
    });
}

void finish_link_tiles(const TileBlock& block, const TilePanel& panel) {
    block.stride == 1 ? finish_tiles<StrideOne::Output>(block, panel)
                      : finish_tiles<StrideTwo::Output>(block, panel);
}

}  // namespace stoker::STOKER_LEVEL
