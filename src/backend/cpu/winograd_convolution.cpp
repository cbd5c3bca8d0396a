#include "backend/cpu/convolutions.h"
#include "stoker/base/buffer.h"

namespace stoker {
namespace {

constexpr size_t kPanel = PanelMatrices::kPanel;
constexpr size_t kRowMultiple = PanelMatrices::kRowMultiple;

/// Transformed operands in a workspace; each thread may have its own.
class MatricesSlot {
public:
    MatricesSlot(WorkspaceLayout& layout, size_t rows, size_t columns, size_t copies = 1)
        : shape_{nullptr, rows, columns}, offset_(layout.take(copies * shape_.floats() * sizeof(float))) {}

    PanelMatrices in(const ConvolutionData& data, size_t copy = 0) const {
        return {WorkspaceLayout::at<float>(data, offset_) + copy * shape_.floats(), shape_.rows,
                shape_.columns};
    }

private:
    PanelMatrices shape_;
    size_t offset_;
};

/// The transformed kernel takes 144 bytes for each pair.
size_t channel_pairs(const ConvolutionShape& s) {
    return static_cast<size_t>(s.channels) * s.filters;
}
constexpr size_t kTinyKernel = size_t{64} * 64;
constexpr size_t kSmallKernel = size_t{128} * 128;

/// The forward pass, and the input's delta, which is a forward pass with the kernel mirrored. A thread takes
/// a block of tiles through all three stages, so that the transformed values stay in its cache.
class WinogradTiles : public ConvolutionPlan {
public:
    WinogradTiles(const Team& team, const ConvolutionShape& shape, bool forward)
        : team_(team),
          shape_(shape),
          forward_(forward),
          tiles_(count_tiles(shape)),
          block_(even_block(tiles_, block_limit(shape), team.size(), kRowMultiple)),
          kernel_(layout_, forward ? shape.channels : shape.filters,
                  forward ? shape.filters : shape.channels),
          sources_(layout_, block_, forward ? shape.channels : shape.filters, team.size()),
          results_(layout_, block_, forward ? shape.filters : shape.channels, team.size()) {}

    size_t workspace_bytes() const override { return layout_.bytes(); }

    void run(const ConvolutionData& data) override {
        const WinogradKernels& kernels = team_.kernels().winograd;
        const PanelMatrices u = kernel_.in(data);
        team_.deal(u.columns / kPanel, [&](size_t /*part*/, size_t panel) {
            (forward_ ? kernels.transform_kernel : kernels.transform_mirrored_kernel)(
                static_cast<const float*>(data.kernel), panel * kPanel, u);
        });

        const Tensor source = forward_ ? shape_.input(data.input) : shape_.output(data.output);
        const Tensor result = forward_ ? shape_.output(data.output) : shape_.input(data.input);
        team_.deal((tiles_ + block_ - 1) / block_, [&](size_t part, size_t block) {
            const TileRange tiles{block * block_,
                                  round_up(std::min(block_, tiles_ - block * block_), kRowMultiple), 0};
            const PanelMatrices v = sources_.in(data, part);
            const PanelMatrices m = results_.in(data, part);
            kernels.transform_input(source, tiles, v);
            for (size_t matrix = 0; matrix < PanelMatrices::kCount; ++matrix)
                kernels.multiply(v, u, matrix, tiles.count, m);
            kernels.restore_output(m, tiles, result);
        });
    }

private:
    /// A small kernel stays in the second-level cache beside a small block. A large one is read again from
    /// memory for each block, which then has to be long enough to pay for that.
    static size_t block_limit(const ConvolutionShape& s) {
        return channel_pairs(s) <= kTinyKernel ? 32 : channel_pairs(s) <= kSmallKernel ? 48 : 128;
    }

    const Team& team_;
    ConvolutionShape shape_;
    bool forward_;
    size_t tiles_, block_;
    WorkspaceLayout layout_;
    MatricesSlot kernel_, sources_, results_;
};

/// The kernel's delta: a sum over all tiles in the transformed domain, restored once at the end.
class WinogradKernelDelta : public ConvolutionPlan {
public:
    WinogradKernelDelta(const Team& team, const ConvolutionShape& shape)
        : team_(team),
          shape_(shape),
          tiles_(count_tiles(shape)),
          apart_(channel_pairs(shape) <= kSmallKernel),
          copies_(apart_ ? team.size() : 1),
          block_(apart_ ? 32 : even_block(tiles_, 128, 1, kRowMultiple)),
          sums_(layout_, shape.filters, shape.channels, copies_),
          inputs_(layout_, block_, shape.channels, copies_),
          deltas_(layout_, block_, shape.filters, copies_) {}

    size_t workspace_bytes() const override { return layout_.bytes(); }

    void run(const ConvolutionData& data) override {
        if (apart_) {
            sum_apart(data);
        } else {
            sum_together(data);
        }
        team_.share(shape_.filters, [&](size_t /*part*/, size_t begin, size_t end) {
            for (size_t copy = 0; copy < copies_; ++copy) {
                for (size_t filter = begin; filter < end; ++filter) {
                    kernels().add_kernel_delta(sums_.in(data, copy), filter,
                                               static_cast<float*>(data.kernel));
                }
            }
        });
    }

private:
    const WinogradKernels& kernels() const { return team_.kernels().winograd; }

    void transform(const ConvolutionData& data, const TileRange& tiles, size_t copy) const {
        kernels().transform_input(shape_.input(data.input), tiles, inputs_.in(data, copy));
        kernels().transform_output_delta(shape_.output(data.output), tiles, deltas_.in(data, copy));
    }

    void multiply(const ConvolutionData& data, size_t matrix, size_t rows, bool accumulate,
                  size_t copy) const {
        kernels().multiply_transposed(deltas_.in(data, copy), inputs_.in(data, copy), matrix, rows,
                                      accumulate, sums_.in(data, copy));
    }

    /// A small kernel: each thread sums its own tiles into its own copy, inside its own cache.
    void sum_apart(const ConvolutionData& data) const {
        team_.share(tiles_, [&](size_t part, size_t begin, size_t end) {
            for (size_t first = begin; first < end; first += block_) {
                const size_t count = std::min(block_, end - first);
                transform(data, {first, count, 0}, part);
                for (size_t matrix = 0; matrix < PanelMatrices::kCount; ++matrix)
                    multiply(data, matrix, count, first > begin, part);
            }
        });
    }

    /// A large kernel: all threads transform a block, then share out its 36 products.
    void sum_together(const ConvolutionData& data) const {
        for (size_t first = 0; first < tiles_; first += block_) {
            const size_t count = std::min(block_, tiles_ - first);
            team_.share(count, [&](size_t /*part*/, size_t begin, size_t end) {
                transform(data, {first + begin, end - begin, begin}, 0);
            });
            team_.deal(PanelMatrices::kCount,
                       [&](size_t /*part*/, size_t matrix) { multiply(data, matrix, count, first > 0, 0); });
        }
    }

    const Team& team_;
    ConvolutionShape shape_;
    size_t tiles_;
    bool apart_;
    size_t copies_, block_;
    WorkspaceLayout layout_;
    MatricesSlot sums_, inputs_, deltas_;
};

}  // namespace

bool suits_winograd(const ConvolutionShape& s) {
    return s.type == DataType::f32 && s.size == 3 && s.stride_x == 1 && s.stride_y == 1 && s.padding == 1 &&
           s.dilation == 1 && s.groups == 1 && s.channels % kPanel == 0 && s.filters % kPanel == 0;
}

size_t count_tiles(const ConvolutionShape& s) {
    return static_cast<size_t>(s.images) * ((s.height + 3) / 4) * ((s.width + 3) / 4);
}

size_t even_block(size_t items, size_t limit, size_t parts, size_t multiple) {
    const size_t blocks = round_up((items + limit - 1) / limit, parts);
    return round_up((items + blocks - 1) / blocks, multiple);
}

PlanPointer plan_winograd(const Team& team, const ConvolutionShape& s, ConvolutionPass pass) {
    // Transforming the kernel costs about as much as 16 tiles do, and every thread needs some tiles.
    const size_t fewest_tiles = std::max<size_t>(48, 16 * static_cast<size_t>(team.size()));
    if (!suits_winograd(s) || count_tiles(s) < fewest_tiles) return nullptr;
    if (pass == ConvolutionPass::backward_kernel) return std::make_unique<WinogradKernelDelta>(team, s);
    return std::make_unique<WinogradTiles>(team, s, pass == ConvolutionPass::forward);
}

}  // namespace stoker
