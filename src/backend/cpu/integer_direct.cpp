// An integer convolution as a product on the windows of a staged band. Each row of a window is one run.

#include <cstring>
#include <vector>

#include "backend/cpu/bands.h"
#include "backend/cpu/integer_method.h"
#include "stoker/base/buffer.h"

namespace stoker {
namespace {

template <typename Weight>
void pack_as(const int8_t* weights, int filters, size_t runs, size_t length, int lanes, Weight* panel) {
    constexpr size_t kDepth = 4 / sizeof(Weight);
    const size_t padded = round_up(length, kDepth);
    for (int first = (filters - 1) / (2 * lanes) * (2 * lanes); first >= 0; first -= 2 * lanes) {
        const size_t width = filters - first > lanes ? 2 * lanes : lanes;
        const size_t count = std::min<size_t>(width, filters - first);
        for (size_t run = 0; run < runs; ++run, panel += padded * width) {
            if (count < width || length < padded) std::fill_n(panel, padded * width, Weight{});
            for (size_t f = 0; f < count; ++f) {
                const int8_t* from = weights + ((first + f) * runs + run) * length;
                Weight* to = panel + f * kDepth;
                size_t i = 0;
                for (; i + kDepth <= length; i += kDepth, to += kDepth * width)
                    std::copy_n(from + i, kDepth, to);
                std::copy(from + i, from + length, to);
            }
        }
    }
}

class IntegerDirect : public IntegerMethod {
public:
    IntegerDirect(const IntegerJob& job, const ProductForm& form)
        : job_(job),
          form_(form),
          s_(job.shape),
          is_flat_(is_pointwise(s_)),
          words_(static_cast<int>(divide_up(static_cast<size_t>(s_.size) * s_.channels, form.depth))) {
        // A block's sums stay in the first cache, unless the weights are too many to be read that often.
        constexpr size_t kSumBytes = 12 << 10, kBandBytes = 48 << 10, kManyWeights = 256 << 10;
        constexpr size_t kGroup = size_t{2} * kProductPixels;
        const size_t pixel_bytes = s_.channels * size_t{4} / form.depth;
        const size_t fewest = packed_bytes() > kManyWeights ? 8 * kGroup : 3 * kGroup;
        block_ = std::max(fewest, kSumBytes / (sizeof(int32_t) * s_.filters + pixel_bytes) / kGroup * kGroup);

        const size_t width = is_flat_ ? block_ : s_.output_width();
        row_bytes_ = (is_flat_ ? block_ : s_.width + size_t{2} * s_.padding) * pixel_bytes;
        if (!is_flat_) {
            const size_t rows = std::max(divide_up(block_, width), kBandBytes / (row_bytes_ * s_.stride_y));
            band_rows_ = static_cast<int>(std::min<size_t>(rows, s_.output_height()));
        }
        for (size_t i = 0; i < band_rows_ * width; ++i) {
            starts_.push_back(static_cast<int32_t>(i / width * s_.stride_y * row_bytes_ +
                                                   i % width * s_.stride_x * pixel_bytes));
        }
        starts_.resize(starts_.size() + kProductPixels);
        band_bytes_ = with_slack(((band_rows_ - 1) * s_.stride_y + s_.size) * row_bytes_);
        part_bytes_ = band_bytes_ + with_slack((block_ + kProductPixels) * s_.filters * sizeof(int32_t));
    }

    size_t packed_bytes() const override {
        return round_up(s_.filters, job_.kernels.lanes) * s_.size * words_ * sizeof(int32_t);
    }
    size_t workspace_bytes() const override { return job_.pool.size() * part_bytes_; }

    void pack(const int8_t* weights, std::byte* packed) const override {
        pack_panels(weights, s_.filters, s_.size, s_.size * s_.channels, job_.kernels.lanes, form_.depth,
                    packed);
    }

    void run(const Tensor& x, const std::byte* packed, const Ending& ending, const Tensor& y,
             std::byte* workspace) const override {
        // So many pixels of the output, from the staged ones that start at `first`.
        const auto convolve = [&](std::byte* band, size_t first, size_t count, size_t target) {
            auto* sums = reinterpret_cast<int32_t*>(band + band_bytes_);
            form_.multiply({band, &starts_[first], static_cast<int>(count), s_.size, words_,
                            static_cast<ptrdiff_t>(row_bytes_), reinterpret_cast<const int32_t*>(packed),
                            s_.filters, sums});
            job_.kernels.finish(ending, sums, pixel_range(y, target, target + count));
        };
        if (is_flat_) {
            return job_.pool.share(y.pixels(), [&](size_t part, size_t begin, size_t end) {
                std::byte* band = workspace + part * part_bytes_;
                for (; begin < end; begin += block_) {
                    const size_t count = std::min(block_, end - begin);
                    form_.stage(x.pixel<uint8_t>(begin), count, x.channels, x.stride, band);
                    convolve(band, 0, count, begin);
                }
            });
        }
        for_each_band(job_.pool, y, band_rows_, [&](size_t part, size_t image, int first_row, int rows) {
            std::byte* band = workspace + part * part_bytes_;
            stage_band(job_, form_, x, image, first_row, rows, band);
            const size_t pixels = static_cast<size_t>(rows) * y.width;
            const size_t target = (image * y.height + first_row) * y.width;
            for (size_t first = 0; first < pixels; first += block_)
                convolve(band, first, std::min(block_, pixels - first), target + first);
        });
    }

private:
    IntegerJob job_;
    ProductForm form_;
    ConvolutionShape s_;
    bool is_flat_;  ///< Rows mean nothing to it.
    int words_, band_rows_ = 1;
    size_t block_ = 0, row_bytes_ = 0, band_bytes_ = 0, part_bytes_ = 0;
    std::vector<int32_t> starts_;
};

}  // namespace

void pack_panels(const int8_t* weights, int filters, int runs, int length, int lanes, int depth,
                 std::byte* panels) {
    depth == 4 ? pack_as(weights, filters, runs, length, lanes, reinterpret_cast<int8_t*>(panels))
               : pack_as(weights, filters, runs, length, lanes, reinterpret_cast<int16_t*>(panels));
}

void stage_band(const IntegerJob& job, const ProductForm& form, const Tensor& x, size_t image, int first_row,
                int rows, std::byte* operands) {
    const ConvolutionShape& s = job.shape;
    const size_t value_bytes = 4 / form.depth;
    const auto pad = [&](size_t pixels) {
        const size_t count = pixels * s.channels;
        if (value_bytes == 1)
            std::memset(operands, job.zero_point, count);
        else
            std::fill_n(reinterpret_cast<uint16_t*>(operands), count, job.zero_point);
        operands += count * value_bytes;
    };
    const int top = first_row * s.stride_y - s.padding;
    for (int row = top; row < top + (rows - 1) * s.stride_y + s.size; ++row) {
        pad(s.padding);
        if (row < 0 || row >= s.height) {
            pad(s.width);
        } else {
            form.stage(x.pixel<uint8_t>((image * s.height + row) * s.width), s.width, s.channels, x.stride,
                       operands);
            operands += value_bytes * s.width * s.channels;
        }
        pad(s.padding);
    }
}

MethodPointer plan_integer_direct(const IntegerJob& job, const ProductForm& form) {
    return std::make_unique<IntegerDirect>(job, form);
}

}  // namespace stoker
