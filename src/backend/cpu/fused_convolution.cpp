// Inference in FP32. The weights are packed, or transformed, once; bias and activation are applied while the
// sums are in the cache; and slices are read and written where they lie.

#include "backend/cpu/convolutions.h"
#include "stoker/base/buffer.h"

namespace stoker {
namespace {

size_t divide_up(size_t value, size_t divisor) {
    return (value + divisor - 1) / divisor;
}

/// The packed weights are the bias, padded to whole panels of any kind, and then the kernel.
class CpuFused : public FusedConvolution {
public:
    CpuFused(const Team& team, const ConvolutionShape& shape, Activation activation)
        : team_(team), shape_(shape), activation_(activation), bias_floats_(round_up(shape.filters, 64)) {}

    size_t packed_bytes() const final { return (bias_floats_ + kernel_floats()) * sizeof(float); }

    void pack(const float* kernel, const float* bias, void* packed) const final {
        auto* floats = static_cast<float*>(packed);
        std::fill(std::copy_n(bias, shape_.filters, floats), floats + bias_floats_, 0.F);
        pack_kernel(kernel, floats + bias_floats_);
    }

    void run(const Tensor& x, const void* packed, const Tensor& y, void* workspace) const final {
        const auto* bias = static_cast<const float*>(packed);
        Epilogue epilogue{bias, 1, activation_};
        if (activation_ == Activation::leaky) epilogue = {bias, 0.1F, Activation::linear};
        if (activation_ == Activation::relu) epilogue = {bias, 0, Activation::linear};
        convolve(x, bias + bias_floats_, epilogue, y, static_cast<float*>(workspace));
    }

protected:
    const Team& team() const { return team_; }
    const ConvolutionShape& shape() const { return shape_; }

private:
    virtual size_t kernel_floats() const = 0;
    virtual void pack_kernel(const float* kernel, float* packed) const = 0;
    virtual void convolve(const Tensor& x, const float* kernel, const Epilogue& epilogue, const Tensor& y,
                          float* workspace) const = 0;

    const Team& team_;
    ConvolutionShape shape_;
    Activation activation_;
    size_t bias_floats_;
};

/// A matrix product. A thread takes a block of pixels, gathers their windows unless the layer is 1x1, and
/// runs the filters over them. With few pixels and many threads, the filters are shared out too.
class FusedProduct : public CpuFused {
public:
    FusedProduct(const Team& team, const ConvolutionShape& s, Activation activation)
        : CpuFused(team, s, activation),
          kernels_(team.kernels().inference),
          depth_(s.kernel_count() / s.filters),
          pixels_(s.output(nullptr).pixels()),
          gathers_(s.size > 1 || s.stride_x > 1 || s.stride_y > 1 || s.padding > 0) {
        // A block's input and output should stay in the second-level cache, but each block reads the kernel.
        constexpr size_t kCachedFloats = 32768, kFewestPixels = 48, kMostPixels = 384;
        const size_t limit = std::clamp(kCachedFloats / (depth_ + s.filters), kFewestPixels, kMostPixels);
        const size_t threads = team.size(), panels = divide_up(s.filters, kernels_.panel);
        const size_t filter_parts = std::min(panels, divide_up(threads * kFewestPixels, 2 * pixels_));
        block_ = even_block(pixels_, limit, divide_up(threads, filter_parts), kernels_.block_pixels);
        part_filters_ = static_cast<int>(divide_up(panels, filter_parts)) * kernels_.panel;
    }

    size_t workspace_bytes() const override {
        return gathers_ ? team().size() * patch_floats() * sizeof(float) : 0;
    }

private:
    size_t patch_floats() const { return round_up(block_ * depth_, 16); }
    size_t kernel_floats() const override { return round_up(shape().filters, kernels_.panel) * depth_; }

    void pack_kernel(const float* kernel, float* packed) const override {
        const size_t panel = kernels_.panel, filters = shape().filters;
        team().deal(divide_up(filters, panel), [&](size_t /*part*/, size_t index) {
            float* out = packed + index * panel * depth_;
            for (size_t k = 0; k < depth_; ++k) {
                for (size_t filter = index * panel; filter < (index + 1) * panel; ++filter)
                    *out++ = filter < filters ? kernel[filter * depth_ + k] : 0;
            }
        });
    }

    void convolve(const Tensor& x, const float* kernel, const Epilogue& epilogue, const Tensor& y,
                  float* workspace) const override {
        const size_t blocks = divide_up(pixels_, block_);
        team().deal(blocks * divide_up(y.channels, part_filters_), [&](size_t part, size_t task) {
            const size_t begin = task % blocks * block_, end = std::min(begin + block_, pixels_);
            const int filter = static_cast<int>(task / blocks) * part_filters_;
            const Tensor in = gathers_ ? dense_tensor(workspace + part * patch_floats(), DataType::f32, 1, 1,
                                                      static_cast<int>(end - begin), static_cast<int>(depth_))
                                       : pixel_range(x, begin, end);
            if (gathers_) kernels_.gather(x, shape(), begin, in);
            kernels_.product(
                in, kernel + filter * depth_, {epilogue.bias + filter, epilogue.slope, epilogue.rest},
                pixel_range(y, begin, end).slice(filter, std::min(part_filters_, y.channels - filter)));
        });
    }

    const InferenceKernels& kernels_;
    size_t depth_, pixels_;
    bool gathers_;
    size_t block_ = 0;
    int part_filters_ = 0;
};

class FusedDepthwise : public CpuFused {
public:
    using CpuFused::CpuFused;

    size_t workspace_bytes() const override { return 0; }

private:
    size_t kernel_floats() const override { return shape().kernel_count(); }

    void pack_kernel(const float* kernel, float* packed) const override {
        const size_t channels = shape().channels, cells = shape().kernel_count() / channels;
        for (size_t i = 0; i < channels * cells; ++i) packed[i % cells * channels + i / cells] = kernel[i];
    }

    void convolve(const Tensor& x, const float* kernel, const Epilogue& epilogue, const Tensor& y,
                  float* /*workspace*/) const override {
        team().share(y.pixels() / y.width, [&](size_t /*part*/, size_t begin, size_t end) {
            for (size_t row = begin; row < end; ++row)
                team().kernels().inference.depthwise(x, shape(), kernel, epilogue, row, y);
        });
    }
};

/// With many tiles, a thread takes a block of them through all three stages, inside its cache. With a kernel
/// too large for the caches, all threads take one block through each stage, so that it is read only once.
class FusedWinograd : public CpuFused {
public:
    FusedWinograd(const Team& team, const ConvolutionShape& s, Activation activation)
        : CpuFused(team, s, activation), kernels_(team.kernels().winograd), tiles_(count_tiles(s)) {
        const size_t pairs = static_cast<size_t>(s.channels) * s.filters;
        const size_t threads = team.size();
        together_ = pairs > size_t{128} * 128 || tiles_ < 16 * threads;
        block_ = together_
                     ? even_block(tiles_, 128, 1, kernels_.block_rows)
                     : even_block(tiles_, pairs <= size_t{64} * 64 ? 16 : 32, threads, kernels_.block_rows);
    }

    size_t workspace_bytes() const override {
        return (together_ ? 1 : team().size()) * operands(nullptr).floats() * sizeof(float);
    }

private:
    /// The transformed input and output of one block.
    struct Operands {
        PanelMatrices v, m;

        size_t floats() const { return v.floats() + m.floats(); }
    };

    Operands operands(float* workspace, size_t copy = 0) const {
        Operands result{{nullptr, block_, static_cast<size_t>(shape().channels)},
                        {nullptr, block_, static_cast<size_t>(shape().filters)}};
        if (workspace == nullptr) return result;
        result.v.data = workspace + copy * result.floats();
        result.m.data = result.v.data + result.v.floats();
        return result;
    }

    PanelMatrices transformed(const float* packed) const {
        return {const_cast<float*>(packed), static_cast<size_t>(shape().channels),
                static_cast<size_t>(shape().filters)};
    }

    size_t kernel_floats() const override { return transformed(nullptr).floats(); }

    void pack_kernel(const float* kernel, float* packed) const override {
        team().deal(shape().filters / PanelMatrices::kPanel, [&](size_t /*part*/, size_t panel) {
            kernels_.transform_kernel(kernel, panel * PanelMatrices::kPanel, transformed(packed));
        });
    }

    TileRange tiles_of(size_t block) const {
        return {block * block_, round_up(std::min(block_, tiles_ - block * block_), kernels_.block_rows), 0};
    }

    void convolve(const Tensor& x, const float* kernel, const Epilogue& epilogue, const Tensor& y,
                  float* workspace) const override {
        const PanelMatrices u = transformed(kernel);
        const size_t blocks = divide_up(tiles_, block_);
        if (!together_) {
            return team().deal(blocks, [&](size_t part, size_t block) {
                const TileRange tiles = tiles_of(block);
                const Operands own = operands(workspace, part);
                kernels_.transform_input(x, tiles, own.v);
                for (size_t matrix = 0; matrix < PanelMatrices::kCount; ++matrix)
                    kernels_.multiply(own.v, u, matrix, tiles.count, own.m);
                kernels_.finish_output(own.m, tiles, epilogue, y);
            });
        }
        const Operands all = operands(workspace);
        for (size_t block = 0; block < blocks; ++block) {
            const TileRange tiles = tiles_of(block);
            team().share(tiles.count, [&](size_t /*part*/, size_t begin, size_t end) {
                kernels_.transform_input(x, {tiles.first + begin, end - begin, begin}, all.v);
            });
            team().deal(PanelMatrices::kCount, [&](size_t /*part*/, size_t matrix) {
                kernels_.multiply(all.v, u, matrix, tiles.count, all.m);
            });
            team().share(tiles.count, [&](size_t /*part*/, size_t begin, size_t end) {
                kernels_.finish_output(all.m, {tiles.first + begin, end - begin, begin}, epilogue, y);
            });
        }
    }

    const WinogradKernels& kernels_;
    size_t tiles_, block_ = 0;
    bool together_ = false;
};

}  // namespace

std::unique_ptr<FusedConvolution> plan_fused(const Team& team, const ConvolutionShape& s,
                                             Activation activation) {
    if (s.type != DataType::f32) return nullptr;
    // A transformed kernel is four times as large, and on a tiny image reading it costs more than it saves.
    // The choice is made for one image, so that an image's result does not depend on the batch.
    if (suits_winograd(s) && s.height * s.width >= 100)
        return std::make_unique<FusedWinograd>(team, s, activation);
    if (s.groups == 1) return std::make_unique<FusedProduct>(team, s, activation);
    const bool depthwise = s.groups == s.channels && s.groups == s.filters;
    if (depthwise && s.dilation == 1 && s.padding < s.size)
        return std::make_unique<FusedDepthwise>(team, s, activation);
    return nullptr;
}

}  // namespace stoker
