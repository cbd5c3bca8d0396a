// Inference by Winograd's method. A block of tiles is transformed, and then taken through the filters one
// panel at a time, so that the sums never leave the cache and the transformed weights are read as one stream.

#include <vector>

#include "backend/cpu/convolutions.h"
#include "backend/cpu/inference.h"
#include "backend/cpu/link_kernels.h"
#include "backend/cpu/tiles.h"
#include "stoker/base/buffer.h"

namespace stoker {
namespace {

constexpr size_t kLineFloats = 16, kMostVectors = 3;

/// The packed weights are the bias, and then [panel][product][channel][panel's filter]. A panel has two
/// vectors of filters, and the last may have one or three.
class WinogradInference : public FusedConvolution {
public:
    WinogradInference(const ThreadPool& pool, const ConvolutionShape& s, Activation activation)
        : pool_(pool),
          loops_(link_kernels(pool.level())),
          shape_(s),
          activation_(activation),
          scheme_(pool, s),
          tiles_(s, false, false),  // an image's result must not depend on the batch
          lanes_(pool.kernels().product.lanes),
          planes_(s.channels / lanes_),
          panels_(std::max(1, s.filters / lanes_ / 2)),
          side_(3 * s.stride_x + 3),
          zeros_(std::max(s.channels, s.filters)) {
        const size_t threads = pool.size(), limit = block_limit();
        by_panels_ = threads > 1 && tiles_.count() < threads * limit * 3 / 4 && tiles_.count() <= 4 * limit &&
                     static_cast<size_t>(panels_) >= std::min(threads, tiles_.count() / 6);
        block_ = by_panels_ ? tiles_.count() : tiles_of_block(divide_up(tiles_.count(), threads), limit);
        // Odd numbers of lines keep the values of a tile out of each other's places in the cache.
        plane_step_ = static_cast<ptrdiff_t>(odd_lines(block_ * lanes_));
        product_step_ = planes_ * plane_step_ + (s.stride_x == 1 && planes_ % 2 == 0 ? kLineFloats : 0);

        const size_t transformed = scheme_.products() * product_step_ * sizeof(float);
        shared_bytes_ = by_panels_ ? round_up(transformed, 256) : 0;
        transformed_at_ = own_.take(by_panels_ ? 0 : transformed);
        sums_at_ = own_.take(scheme_.points() * kMostVectors * plane_step_ * sizeof(float));
        cells_at_ = own_.take(block_ * (side_ * side_ + 2 * kTilePixels) * sizeof(void*));
        ahead_at_ = own_.take(block_ * side_ * side_ * sizeof(void*));
        spare_at_ = own_.take(s.filters * sizeof(float));
    }

    size_t packed_bytes() const override { return weights_before(shape_.filters) * sizeof(float); }
    size_t workspace_bytes() const override { return shared_bytes_ + pool_.size() * own_.bytes(); }

    void pack(const float* kernel, const float* bias, void* packed) const override {
        auto* const floats = static_cast<float*>(packed);
        std::copy_n(bias, shape_.filters, floats);
        pool_.share(panels_, [&](size_t /*part*/, size_t begin, size_t end) {
            for (size_t panel = begin; panel < end; ++panel) {
                const int first = first_filter(panel), width = first_filter(panel + 1) - first;
                const Panels<float> rows{floats + weights_before(first), width,
                                         pool_.kernels().product.panel};
                scheme_.transforms().kernel(kernel + ptrdiff_t{9} * first * shape_.channels, shape_.channels,
                                            width, {rows, ptrdiff_t{shape_.channels} * width});
            }
        });
    }

    void run(const Tensor& x, const void* packed, const Tensor& y, void* workspace) const override {
        run_and_add(x, packed, {}, y, workspace);
    }

    void run_and_add(const Tensor& x, const void* packed, const Tensor& addend, const Tensor& y,
                     void* workspace) const override {
        const ChainData data{x, addend, y, packed, workspace};
        by_panels_ ? run_by_panels(data) : run_by_blocks(data);
    }

private:
    static constexpr size_t kTilePixels = 16;

    /// A small block stays in the second-level cache, and a large one pays for weights that come from far.
    size_t block_limit() const { return packed_bytes() < 3'000'000 ? 24 : 54; }

    /// Each block reads all the weights, so a small share may pass the limit a little.
    static size_t tiles_of_block(size_t share, size_t limit) {
        const size_t blocks = divide_up(share, limit + limit / 8);
        return blocks <= 2 ? divide_up(share, blocks) : even_block(share, limit, 1, 1);
    }

    int first_filter(size_t panel) const {
        return static_cast<int>(panel) < panels_ ? static_cast<int>(panel) * 2 * lanes_ : shape_.filters;
    }
    size_t weights_before(int filter) const {
        return round_up(shape_.filters, kLineFloats) +
               static_cast<size_t>(filter) * scheme_.products() * shape_.channels;
    }
    template <typename T>
    T* own(const ChainData& data, size_t part, size_t offset) const {
        return WorkspaceLayout::at<T>(data, shared_bytes_ + part * own_.bytes() + offset);
    }

    /// Of each tile's rows, from `first_column` on. Returns the end of the list.
    static void** list_pixels(const Tensor& t, const TileRange& tiles, size_t side, const void* outside,
                              void** list, size_t first_column = 0) {
        const size_t step = t.stride * size_of(t.type);
        for (size_t tile = tiles.first; tile < tiles.first + tiles.count; ++tile) {
            const int32_t* const rows = tiles.grid.rows + side * (tile / tiles.grid.across);
            const int32_t* const columns = tiles.grid.columns + side * (tile % tiles.grid.across);
            for (size_t i = 0; i < side; ++i) {
                for (size_t j = first_column; j < side; ++j) {
                    *list++ = (rows[i] | columns[j]) >= 0
                                  ? static_cast<std::byte*>(t.data) + (rows[i] + columns[j]) * step
                                  : const_cast<void*>(outside);
                }
            }
        }
        return list;
    }

    TileBlock open_block(const ChainData& data, size_t part, size_t first, size_t count) const {
        const TileRange results = tiles_.target(first, count);
        void** const sources = own<void*>(data, part, cells_at_);
        void** const targets =
            list_pixels(data.x, tiles_.source(first, count), side_, zeros_.data(), sources);
        void** const addends = list_pixels(data.y, results, 4, own<void>(data, part, spare_at_), targets);
        const bool adds = data.addend.data != nullptr;
        if (adds) list_pixels(data.addend, results, 4, zeros_.data(), addends);
        return {.tiles = static_cast<int>(results.count),
                .stride = shape_.stride_x,
                .type = shape_.type,
                .sources = sources,
                .addends = adds ? addends : nullptr,
                .targets = targets,
                .transformed = by_panels_ ? static_cast<float*>(data.workspace)
                                          : own<float>(data, part, transformed_at_),
                .plane_step = plane_step_,
                .product_step = product_step_,
                .planes = planes_};
    }

    /// `next` are the thread's next tiles, whose source the last panels fetch.
    void finish_panels(const ChainData& data, size_t part, const TileBlock& block, size_t begin, size_t end,
                       const TileRange& next = {}) const {
        constexpr size_t kFetchingPanels = 3;
        const auto* const packed = static_cast<const float*>(data.packed);
        void** ahead = own<void*>(data, part, ahead_at_);
        const size_t shared_columns = side_ - 4 * static_cast<size_t>(shape_.stride_x);
        void** const last = list_pixels(data.x, next, side_, zeros_.data(), ahead, shared_columns);
        for (size_t panel = begin; panel < end; ++panel) {
            const int first = first_filter(panel);
            const ptrdiff_t fetched =
                end - panel <= kFetchingPanels ? (last - ahead) / static_cast<ptrdiff_t>(end - panel) : 0;
            loops_.finish_tiles(
                block,
                {first, (first_filter(panel + 1) - first) / lanes_, packed + weights_before(first),
                 epilogue_of(packed + first, activation_), own<float>(data, part, sums_at_), ahead, fetched});
            ahead += fetched;
        }
    }

    /// Many tiles: a thread takes blocks of them through all stages.
    void run_by_blocks(const ChainData& data) const {
        pool_.share(tiles_.count(), [&](size_t part, size_t begin, size_t end) {
            for (size_t first = begin; first < end; first += block_) {
                const TileBlock block = open_block(data, part, first, std::min(block_, end - first));
                loops_.transform_tiles(block, 0, planes_);
                const size_t next = first + block.tiles;
                finish_panels(data, part, block, 0, panels_,
                              tiles_.source(next, std::min(block_, end - next)));
            }
        });
    }

    /// Few tiles: the threads share one block, and each reads only its own part of the weights.
    void run_by_panels(const ChainData& data) const {
        pool_.share(planes_, [&](size_t part, size_t begin, size_t end) {
            loops_.transform_tiles(open_block(data, part, 0, block_), static_cast<int>(begin),
                                   static_cast<int>(end));
        });
        pool_.share(panels_, [&](size_t part, size_t begin, size_t end) {
            finish_panels(data, part, open_block(data, part, 0, block_), begin, end);
        });
    }

    const ThreadPool& pool_;
    const LinkKernels& loops_;
    ConvolutionShape shape_;
    Activation activation_;
    WinogradScheme scheme_;
    Tiles tiles_;
    int lanes_, planes_, panels_;
    size_t side_;  ///< Of a tile in the source.
    std::vector<float> zeros_;
    bool by_panels_;
    size_t block_;
    ptrdiff_t plane_step_, product_step_;
    // The workspace is what the threads share, and then each one's own.
    WorkspaceLayout own_;
    size_t shared_bytes_, transformed_at_, sums_at_, cells_at_, ahead_at_, spare_at_;
};

class WinogradShortcut : public FusedChain {
public:
    explicit WinogradShortcut(const ChainLink& link) : link_(link) {}

    std::string describe() const override { return "convolve with packed weights, and add"; }
    size_t workspace_bytes() const override { return link_.plan->workspace_bytes(); }
    void run(const ChainData& data) const override {
        link_.plan->run_and_add(data.x, static_cast<const std::byte*>(data.packed) + link_.packed_offset,
                                data.addend, data.y, data.workspace);
    }

private:
    ChainLink link_;
};

}  // namespace

std::unique_ptr<FusedConvolution> plan_winograd_inference(const ThreadPool& pool,
                                                          const ConvolutionShape& shape,
                                                          Activation activation) {
    return std::make_unique<WinogradInference>(pool, shape, activation);
}

std::unique_ptr<FusedChain> plan_winograd_shortcut(const ChainLink& link) {
    if (dynamic_cast<const WinogradInference*>(link.plan) == nullptr) return nullptr;
    return std::make_unique<WinogradShortcut>(link);
}

}  // namespace stoker
