// A depthwise convolution in integers. Padded rows 0 and 1, 2 and 3 and so on are stacked into words, once,
// in a ring. A window that starts on an odd row takes a second set of weights, which is shifted down by one.

#include <cstring>

#include "backend/cpu/integer_method.h"
#include "stoker/base/buffer.h"

namespace stoker {
namespace {

class IntegerDepthwise : public IntegerMethod {
public:
    explicit IntegerDepthwise(const IntegerJob& job)
        : job_(job),
          s_(job.shape),
          stacks_(s_.size / 2 + 1),
          set_words_(round_up(s_.channels, job.kernels.lanes) * stacks_ * s_.size) {
        const size_t pixels = round_up(s_.output_width(), kStencilPixels);
        const size_t reach =
            std::max<size_t>((pixels - 1) * s_.stride_x + s_.size, s_.width + 2 * s_.padding);
        stack_bytes_ = with_slack(reach * s_.channels * sizeof(int32_t));
        sum_bytes_ = with_slack(pixels * s_.channels * sizeof(int32_t));
    }

    size_t packed_bytes() const override { return 2 * set_words_ * sizeof(int32_t); }
    size_t workspace_bytes() const override { return job_.pool.size() * part_bytes(); }

    void pack(const int8_t* weights, std::byte* packed) const override {
        std::memset(packed, 0, packed_bytes());
        const size_t lanes = job_.kernels.lanes, size = s_.size;
        for (size_t shift = 0; shift < 2; ++shift) {
            int16_t* set = reinterpret_cast<int16_t*>(packed) + shift * 2 * set_words_;
            for (size_t c = 0; c < static_cast<size_t>(s_.channels); ++c) {
                for (size_t cell = 0; cell < size * size; ++cell) {
                    const size_t row = cell / size + shift;
                    const size_t word =
                        ((c / lanes * stacks_ + row / 2) * size + cell % size) * lanes + c % lanes;
                    set[2 * word + row % 2] = int16_t{weights[c * size * size + cell]};
                }
            }
        }
    }

    void run(const Tensor& x, const std::byte* packed, const Ending& ending, const Tensor& y,
             std::byte* workspace) const override {
        for_each_band(job_.pool, y, y.height, [&](size_t part, size_t image, int first_row, int rows) {
            std::byte* ring = workspace + part * part_bytes();
            const auto slot = [&](int stack) {
                return reinterpret_cast<int32_t*>(ring + stack % stacks_ * stack_bytes_);
            };
            auto* sums = reinterpret_cast<int32_t*>(ring + stacks_ * stack_bytes_);
            const size_t margin = static_cast<size_t>(s_.padding) * s_.channels;
            const size_t length = static_cast<size_t>(s_.width) * s_.channels;
            const int32_t zeros = job_.zero_point * 0x10001;
            for (int stack = 0; stack < stacks_; ++stack) {
                std::fill_n(slot(stack), margin, zeros);
                std::fill_n(slot(stack) + margin + length, margin, zeros);
            }

            int next = 0;
            for (int row = first_row; row < first_row + rows; ++row) {
                const int top = row * s_.stride_y;
                for (next = std::max(next, top / 2); next < top / 2 + stacks_; ++next)
                    stack_rows(x, image, 2 * next - s_.padding, slot(next) + margin);
                const int32_t* stacks[kMostStacks];
                for (int i = 0; i < stacks_; ++i) stacks[i] = slot(top / 2 + i);
                job_.kernels.stencil({stacks, reinterpret_cast<const int32_t*>(packed) + top % 2 * set_words_,
                                      s_.size, s_.stride_x, s_.channels, y.width, sums});
                const size_t target = (image * y.height + row) * y.width;
                job_.kernels.finish(ending, sums, pixel_range(y, target, target + y.width));
            }
        });
    }

private:
    static constexpr int kMostStacks = 128;  ///< For the largest size that a cfg may have.

    size_t part_bytes() const { return stacks_ * stack_bytes_ + sum_bytes_; }

    /// Of that row of an image and the next, either of which may be padding.
    void stack_rows(const Tensor& x, size_t image, int row, int32_t* words) const {
        const size_t length = static_cast<size_t>(s_.width) * s_.channels;
        const auto start = [&](int at) {
            return x.pixel<uint8_t>((image * s_.height + std::clamp(at, 0, s_.height - 1)) * s_.width);
        };
        job_.kernels.stack(start(row), start(row + 1), s_.width, s_.channels, x.stride, words);
        const auto inside = [&](int at) { return at >= 0 && at < s_.height; };
        if (inside(row) && inside(row + 1)) return;
        const int32_t kept = (inside(row) ? 0xff : 0) | (inside(row + 1) ? 0xff0000 : 0);
        const int32_t zeros = job_.zero_point * 0x10001 & ~kept;
        for (size_t i = 0; i < length; ++i) words[i] = (words[i] & kept) | zeros;
    }

    IntegerJob job_;
    ConvolutionShape s_;
    int stacks_;  ///< That a window meets.
    size_t set_words_, stack_bytes_ = 0, sum_bytes_ = 0;
};

}  // namespace

MethodPointer plan_integer_depthwise(const IntegerJob& job) {
    return std::make_unique<IntegerDepthwise>(job);
}

}  // namespace stoker
