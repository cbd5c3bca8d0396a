// The forward pass by Winograd's method, and the input's delta, which is a forward pass with the kernel
// mirrored.

#include "backend/cpu/convolutions.h"
#include "backend/cpu/convolver.h"
#include "backend/cpu/tiles.h"
#include "stoker/base/buffer.h"

namespace stoker {
namespace {

class WinogradConvolver : public Convolver {
public:
    WinogradConvolver(const Team& team, const ConvolutionShape& s, ConvolverUse use)
        : team_(team),
          kernels_(team.kernels().winograd),
          shape_(s),
          backward_(use == ConvolverUse::backward),
          depth_(backward_ ? s.filters : s.channels),
          columns_(backward_ ? s.channels : s.filters),
          // In inference an image's result must not depend on the batch.
          tiles_(s, use != ConvolverUse::inference),
          by_strips_(pairs() > kSmallKernel && tiles_.count() <= std::max<size_t>(256, 32 * threads())),
          packs_(use == ConvolverUse::inference || !by_strips_),
          block_(by_strips_ ? tiles_.count()
                            : even_block(tiles_.count(), block_limit(), threads(),
                                         team.kernels().product.block_rows)),
          strip_(by_strips_
                     ? static_cast<int>(even_block(columns_, 64, threads(), team.kernels().product.panel))
                     : columns_),
          u_(MatricesLayout::by_panels(team, depth_, packs_ ? columns_ : strip_)),
          v_(MatricesLayout::by_rows(team, block_, depth_)),
          m_(MatricesLayout::by_rows(team, block_, strip_)) {}

    size_t packed_floats() const override { return packs_ ? u_.floats() : 0; }
    size_t scratch_floats() const override {
        return (by_strips_ ? 1 : threads()) * v_.floats() + threads() * own_floats();
    }

    void pack(const float* kernel, float* packed) const override {
        const int step = static_cast<int>(even_block(columns_, 64, threads(), team_.kernels().product.panel));
        team_.deal(divide_up(columns_, step), [&](size_t /*part*/, size_t index) {
            const int column = static_cast<int>(index) * step;
            transform_kernel(kernel, column, std::min(step, columns_ - column), u_.at(packed, 0, column));
        });
    }

    void run(const Job& job) const override { by_strips_ ? run_strips(job) : run_blocks(job); }

private:
    // A transformed kernel takes 144 bytes for each pair of a channel and a filter.
    static constexpr size_t kTinyKernel = size_t{32} * 64, kSmallKernel = size_t{128} * 128;

    size_t threads() const { return team_.size(); }
    size_t pairs() const { return static_cast<size_t>(depth_) * columns_; }
    size_t own_floats() const { return m_.floats() + (packs_ ? 0 : u_.floats()); }

    /// A small kernel stays in the second-level cache beside a small block. A large one is read again from
    /// memory for each block, which then has to be long enough to pay for that.
    size_t block_limit() const { return pairs() <= kTinyKernel ? 18 : pairs() <= kSmallKernel ? 36 : 96; }

    void transform_kernel(const float* kernel, int column, int columns, const TileMatrices& u) const {
        if (backward_)
            return kernels_.transform_mirrored_kernel(kernel + column, shape_.channels, depth_, columns, u);
        kernels_.transform_kernel(kernel + ptrdiff_t{9} * column * depth_, depth_, columns, u);
    }

    /// From transformed tiles to the target's channels of one strip.
    void finish_strip(const Job& job, const TileRange& tiles, const TileMatrices& v, int column,
                      float* own) const {
        const int columns = std::min(strip_, columns_ - column);
        const TileMatrices m = m_.at(own);
        const TileMatrices u =
            packs_ ? u_.at(const_cast<float*>(job.kernel), 0, column) : u_.at(own + m_.floats());
        if (!packs_) transform_kernel(job.kernel, column, columns, u);
        multiply_matrices(team_,
                          {.rows = static_cast<int>(tiles.count),
                           .columns = columns,
                           .depth = depth_,
                           .streams_b = pairs() > kTinyKernel},
                          v, u, m);
        Epilogue epilogue = job.epilogue;
        if (epilogue.bias != nullptr) epilogue.bias += column;
        kernels_.restore_output(m, tiles, epilogue, job.target.slice(column, columns));
    }

    /// Many tiles: a thread takes a block of them through all three stages, inside its cache.
    void run_blocks(const Job& job) const {
        team_.deal(divide_up(tiles_.count(), block_), [&](size_t part, size_t block) {
            const TileRange tiles = tiles_.range(block * block_, block_);
            float* own = job.scratch + part * (v_.floats() + own_floats());
            kernels_.transform_input(job.source, tiles, v_.at(own));
            finish_strip(job, tiles, v_.at(own), 0, own + v_.floats());
        });
    }

    /// Few tiles and a large kernel: all tiles are transformed, and a thread takes a strip of the kernel. In
    /// training the transformed kernel, four times as large, then never goes to main memory.
    void run_strips(const Job& job) const {
        team_.share(tiles_.count(), [&](size_t /*part*/, size_t begin, size_t end) {
            kernels_.transform_input(job.source, tiles_.range(begin, end - begin), v_.at(job.scratch, begin));
        });
        team_.deal(divide_up(columns_, strip_), [&](size_t part, size_t strip) {
            finish_strip(job, tiles_.range(0, block_), v_.at(job.scratch), static_cast<int>(strip) * strip_,
                         job.scratch + v_.floats() + part * own_floats());
        });
    }

    const Team& team_;
    const WinogradKernels& kernels_;
    ConvolutionShape shape_;
    bool backward_;
    int depth_, columns_;  ///< The source's and the target's channels.
    Tiles tiles_;
    bool by_strips_, packs_;
    size_t block_;
    int strip_;
    MatricesLayout u_, v_, m_;  ///< The transformed kernel, source and target.
};

}  // namespace

std::unique_ptr<Convolver> make_winograd_convolver(const Team& team, const ConvolutionShape& shape,
                                                   ConvolverUse use) {
    return std::make_unique<WinogradConvolver>(team, shape, use);
}

bool suits_winograd(const Team& team, const ConvolutionShape& s, bool training) {
    const int lanes = team.kernels().product.lanes;
    const bool possible = s.type == DataType::f32 && s.size == 3 && s.stride_x == 1 && s.stride_y == 1 &&
                          s.padding == 1 && s.dilation == 1 && s.groups == 1 && s.channels % lanes == 0 &&
                          s.filters % lanes == 0;
    if (!possible) return false;
    if (std::min(s.channels, s.filters) < 2 * lanes) return false;
    // Transforming or reading the larger kernel has to be paid for. In inference the choice is made for one
    // image, so that an image's result does not depend on the batch.
    return (training ? s.images : 1) * s.height * s.width >= (training ? 256 : 100);
}

}  // namespace stoker
