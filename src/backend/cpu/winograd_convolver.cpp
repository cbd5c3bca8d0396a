// Training's forward pass by Winograd's method, and the input's delta, which is a forward pass with the
// kernel mirrored.

#include "backend/cpu/convolutions.h"
#include "backend/cpu/convolver.h"
#include "backend/cpu/tiles.h"
#include "stoker/base/buffer.h"

namespace stoker {
namespace {

class WinogradConvolver : public Convolver {
public:
    WinogradConvolver(const ThreadPool& pool, const ConvolutionShape& s, ConvolverUse use)
        : pool_(pool),
          scheme_(pool, s),
          shape_(s),
          backward_(use == ConvolverUse::backward),
          depth_(backward_ ? s.filters : s.channels),
          columns_(backward_ ? s.channels : s.filters),
          tiles_(s, backward_, true),
          by_strips_(kernel_floats() > kSmallKernel &&
                     tiles_.count() <= std::max<size_t>(96, 32 * threads())),
          block_(by_strips_ ? tiles_.count()
                            : even_block(tiles_.count(), block_limit(), threads(),
                                         pool.kernels().product.block_rows)),
          strip_(by_strips_
                     ? static_cast<int>(even_block(columns_, 32, threads(), pool.kernels().product.panel))
                     : columns_),
          u_(MatricesLayout::by_panels(pool, scheme_.products(), depth_, by_strips_ ? strip_ : columns_)),
          v_(MatricesLayout::by_rows(pool, backward_ ? scheme_.points() : scheme_.products(), block_,
                                     depth_)),
          m_(MatricesLayout::by_rows(pool, backward_ ? scheme_.products() : scheme_.points(), block_,
                                     strip_)) {}

    size_t packed_floats() const override { return by_strips_ ? 0 : u_.floats(); }
    size_t scratch_floats() const override {
        return (by_strips_ ? 1 : threads()) * v_.floats() + threads() * own_floats();
    }

    size_t pieces() const override { return divide_up(tiles_.count(), block_); }

    void pack(const float* kernel, float* packed) const override {
        const int step = static_cast<int>(even_block(columns_, 64, threads(), pool_.kernels().product.panel));
        pool_.deal(divide_up(columns_, step), [&](size_t /*part*/, size_t index) {
            const int column = static_cast<int>(index) * step;
            transform_kernel(kernel, column, std::min(step, columns_ - column), u_.at(packed, 0, column));
        });
    }

    void run(const Job& job) const override { by_strips_ ? run_strips(job) : run_blocks(job); }

private:
    // In floats, when transformed.
    static constexpr size_t kTinyKernel = 80'000;

    size_t threads() const { return pool_.size(); }
    size_t kernel_floats() const { return static_cast<size_t>(scheme_.products()) * depth_ * columns_; }
    size_t own_floats() const { return m_.floats() + (by_strips_ ? u_.floats() : 0); }

    /// A small kernel stays in the second-level cache beside a small block. A large one is read again from
    /// memory for each block, which then has to be long enough to pay for that.
    size_t block_limit() const {
        return kernel_floats() <= kTinyKernel ? 24 : kernel_floats() <= kSmallKernel ? 36 : 108;
    }

    void transform_kernel(const float* kernel, int column, int columns, const TileMatrices& u) const {
        const WinogradTransforms& transforms = scheme_.transforms();
        if (backward_)
            return transforms.mirrored_kernel(kernel + column, shape_.channels, depth_, columns, u);
        transforms.kernel(kernel + ptrdiff_t{9} * column * depth_, depth_, columns, u);
    }

    void transform_source(const Job& job, const TileRange& tiles, const TileMatrices& v) const {
        (backward_ ? scheme_.transforms().backward_input : scheme_.transforms().input)(
            job.source, job.source_map, tiles, v);
    }

    /// From the transformed tiles of one block to the target's channels of one strip.
    void finish_strip(const Job& job, size_t block, const TileMatrices& v, int column, float* own) const {
        const TileRange tiles = tiles_.target(block * block_, block_);
        const Tensor target = job.target.slice(column, std::min(strip_, columns_ - column));
        const TileMatrices m = m_.at(own);
        const TileMatrices u =
            by_strips_ ? u_.at(own + m_.floats()) : u_.at(const_cast<float*>(job.kernel), 0, column);
        if (by_strips_) transform_kernel(job.kernel, column, target.channels, u);
        scheme_.multiply(backward_ ? ConvolutionPass::backward_input : ConvolutionPass::forward,
                         {.rows = static_cast<int>(tiles.count),
                          .columns = target.channels,
                          .depth = depth_,
                          .streams_b = kernel_floats() > kTinyKernel},
                         v, u, m);

        const WinogradTransforms& transforms = scheme_.transforms();
        (backward_ ? transforms.backward_output : transforms.output)(m, tiles, target);
        if (job.moments != nullptr) job.moments->measure(pool_.kernels(), block, target, tiles, column);
    }

    /// Many tiles: a thread takes a block of them through all three stages, inside its cache.
    void run_blocks(const Job& job) const {
        pool_.deal(pieces(), [&](size_t part, size_t block) {
            float* own = job.scratch + part * (v_.floats() + own_floats());
            transform_source(job, tiles_.source(block * block_, block_), v_.at(own));
            finish_strip(job, block, v_.at(own), 0, own + v_.floats());
        });
    }

    /// Few tiles and a large kernel: all tiles are transformed, and a thread takes a strip of the kernel. The
    /// transformed kernel, which is several times as large, then never goes to main memory.
    void run_strips(const Job& job) const {
        pool_.share(tiles_.count(), [&](size_t /*part*/, size_t begin, size_t end) {
            transform_source(job, tiles_.source(begin, end - begin), v_.at(job.scratch, begin));
        });
        pool_.deal(divide_up(columns_, strip_), [&](size_t part, size_t strip) {
            finish_strip(job, 0, v_.at(job.scratch), static_cast<int>(strip) * strip_,
                         job.scratch + v_.floats() + part * own_floats());
        });
    }

    const ThreadPool& pool_;
    WinogradScheme scheme_;
    ConvolutionShape shape_;
    bool backward_;
    int depth_, columns_;  ///< The source's and the target's channels.
    Tiles tiles_;
    bool by_strips_;
    size_t block_;
    int strip_;
    MatricesLayout u_, v_, m_;  ///< The transformed kernel, source and target.
};

}  // namespace

std::unique_ptr<Convolver> make_winograd_convolver(const ThreadPool& pool, const ConvolutionShape& shape,
                                                   ConvolverUse use) {
    return std::make_unique<WinogradConvolver>(pool, shape, use);
}

// The limits are where Winograd's method and the direct one measured about equal.
bool suits_winograd(const ThreadPool& pool, const ConvolutionShape& s, bool training) {
    const int lanes = pool.kernels().product.lanes;
    const bool possible = s.size == 3 && s.stride_x <= 2 && s.stride_y == s.stride_x && s.padding == 1 &&
                          s.dilation == 1 && s.groups == 1 && s.channels % lanes == 0 &&
                          s.filters % lanes == 0;
    if (!possible) return false;
    // Transforming the tiles has to be paid for by the pairs of channels, and transforming or reading the
    // larger kernel by the pixels. In inference those of one image count, so that its result does not depend
    // on the batch.
    const size_t pairs = s.kernel_count() / 9;
    const size_t pixels = s.output(nullptr).pixels() / (training ? 1 : s.images);
    if (s.stride_x == 2) return pairs >= 512 && pairs <= 32768 && pixels >= 1500;
    const size_t fewest_pixels = training ? 64 * static_cast<size_t>(pool.size()) : 100;
    return pairs >= 128 && pixels >= fewest_pixels;
}

}  // namespace stoker
