// A 3x3 convolution by Winograd's method in 16-bit integers, with a quarter of the multiplications and
// exactly the direct sums. A block of tiles is transformed, and then multiplied by one group of filters after
// another.

#include <cstdlib>
#include <vector>

#include "backend/cpu/integer_method.h"

namespace stoker {
namespace {

class IntegerWinograd : public IntegerMethod {
public:
    explicit IntegerWinograd(const IntegerJob& job)
        : job_(job),
          s_(job.shape),
          across_(divide_up(s_.output_width(), kTileSide)),
          down_(divide_up(s_.output_height(), kTileSide)),
          tiles_(s_.images * down_ * across_),
          words_(s_.channels / 2),
          spans_(divide_up(words_, kSpanWords)),
          group_(4 * job.kernels.lanes),
          padding_(s_.channels, job.zero_point) {
        // Weights that no cache holds are read for more tiles at once, and by one thread each.
        constexpr size_t kManyWeights = 2 << 20, kSmallBlock = 24, kLargeBlock = 66;
        const size_t threads = job.pool.size();
        const bool has_many = packed_bytes() > kManyWeights;
        shares_filters_ =
            groups() >= threads && tiles_ < (has_many ? kLargeBlock : kSmallBlock / 2) * threads;
        block_ = even_block(tiles_, has_many ? kLargeBlock : kSmallBlock, shares_filters_ ? 1 : threads, 2);
        for (size_t tile = 0; tile < block_; ++tile)
            starts_.push_back(static_cast<int32_t>(tile * words_ * sizeof(int32_t)));
        starts_.resize(block_ + kProductPixels);
        input_step_ = odd_lines(block_ * words_);
        product_step_ = odd_lines((block_ + kProductPixels / 2) * group_);
        input_bytes_ = with_slack(kTilePoints * input_step_ * sizeof(int32_t));
        part_bytes_ =
            input_bytes_ +
            with_slack((spans_ * kTilePoints * product_step_ + kRun * kTileSide * kTileSide * group_) *
                       sizeof(int32_t));
    }

    size_t packed_bytes() const override { return kTilePoints * words_ * s_.filters * sizeof(int32_t); }
    size_t workspace_bytes() const override { return job_.pool.size() * part_bytes_; }

    bool takes(const int8_t* weights) const override {
        constexpr int kMostWeight = (1 << 25) / UINT8_MAX;  // of one sign
        for (size_t f = 0; f < static_cast<size_t>(s_.filters); ++f) {
            for (size_t span = 0; span < spans_; ++span) {
                int magnitudes = 0, total = 0;
                for (size_t cell = 0, count = 2 * words_of(span); cell < kCells; ++cell) {
                    const int8_t* own = weights + (f * kCells + cell) * s_.channels + 2 * span * kSpanWords;
                    for (size_t c = 0; c < count; ++c) {
                        magnitudes += std::abs(own[c]);
                        total += own[c];
                    }
                }
                if (magnitudes + std::abs(total) > 2 * kMostWeight) return false;
            }
        }
        return true;
    }

    /// [group][span][point], and then as IntegerProduct::weights.
    void pack(const int8_t* weights, std::byte* packed) const override {
        const int width = group_ / 2;
        const size_t cell_words = words_ * width;
        std::vector<int32_t> cells(job_.pool.size() * cell_words * kCells);
        job_.pool.deal(s_.filters / width, [&](size_t part, size_t index) {
            int32_t* own = &cells[part * cell_words * kCells];
            pack_panels(weights + index * width * kCells * s_.channels, width, kCells, s_.channels,
                        job_.kernels.lanes, 2, reinterpret_cast<std::byte*>(own));
            const size_t panels = filters_of(index / 2) / width;
            int32_t* points = reinterpret_cast<int32_t*>(packed) + index / 2 * 2 * kTilePoints * cell_words;
            for (size_t span = 0; span < spans_; ++span) {
                const size_t panel = words_of(span) * width;
                job_.kernels.transform_kernel(own, static_cast<ptrdiff_t>(cell_words), panel,
                                              points + (panels - 1 - index % 2) * panel,
                                              static_cast<ptrdiff_t>(panels * panel));
                own += panel;
                points += kTilePoints * panels * panel;
            }
        });
    }

    void run(const Tensor& x, const std::byte* packed, const Ending& ending, const Tensor& y,
             std::byte* workspace) const override {
        const auto input_of = [&](size_t part) {
            return reinterpret_cast<int32_t*>(workspace + part * part_bytes_);
        };
        const auto pass_of = [&](size_t part, const int32_t* input, size_t first) {
            return Pass{input, first, std::min(block_, tiles_ - first),
                        reinterpret_cast<const int32_t*>(packed),
                        input_of(part) + input_bytes_ / sizeof(int32_t)};
        };
        if (!shares_filters_) {
            return job_.pool.share(divide_up(tiles_, block_), [&](size_t part, size_t begin, size_t end) {
                for (size_t block = begin; block < end; ++block) {
                    const Pass pass = pass_of(part, input_of(part), block * block_);
                    transform(x, pass.first, pass.first + pass.tiles, input_of(part));
                    for (size_t group = 0; group < groups(); ++group) convolve(pass, group, ending, y);
                }
            });
        }
        for (size_t first = 0; first < tiles_; first += block_) {
            job_.pool.share(std::min(block_, tiles_ - first), [&](size_t /*part*/, size_t begin, size_t end) {
                transform(x, first + begin, first + end, input_of(0) + begin * words_);
            });
            job_.pool.share(groups(), [&](size_t part, size_t begin, size_t end) {
                for (size_t group = begin; group < end; ++group)
                    convolve(pass_of(part, input_of(0), first), group, ending, y);
            });
        }
    }

private:
    static constexpr size_t kCells = 9;
    /// The channels are summed in spans of so many pairs, which keeps all but freak weights within the
    /// output's transform.
    static constexpr size_t kSpanWords = 128;
    /// The most tiles that are finished together.
    static constexpr size_t kRun = 4;

    /// One thread's work on a transformed block.
    struct Pass {
        const int32_t* input;
        size_t first, tiles;
        const int32_t* weights;
        int32_t* products;
    };

    struct Corner {
        size_t image;
        int row, column;
    };

    size_t words_of(size_t span) const { return std::min(kSpanWords, words_ - span * kSpanWords); }
    size_t groups() const { return divide_up(s_.filters, group_); }
    int filters_of(size_t group) const {
        return std::min(group_, s_.filters - static_cast<int>(group) * group_);
    }
    Corner corner_of(size_t tile) const {
        return {tile / (across_ * down_), static_cast<int>(tile / across_ % down_) * kTileSide,
                static_cast<int>(tile % across_) * kTileSide};
    }

    void transform(const Tensor& x, size_t begin, size_t end, int32_t* points) const {
        for (size_t tile = begin; tile < end; ++tile, points += words_) {
            const Corner corner = corner_of(tile);
            const uint8_t* pixels[kTilePoints];
            for (int i = 0; i < kTileReach; ++i) {
                for (int j = 0; j < kTileReach; ++j) {
                    const int row = corner.row + i - s_.padding, column = corner.column + j - s_.padding;
                    const bool inside = row >= 0 && row < s_.height && column >= 0 && column < s_.width;
                    pixels[i * kTileReach + j] =
                        inside ? x.pixel<uint8_t>((corner.image * s_.height + row) * s_.width + column)
                               : padding_.data();
                }
            }
            job_.kernels.transform_input(pixels, s_.channels, points, static_cast<ptrdiff_t>(input_step_));
        }
    }

    void convolve(const Pass& pass, size_t group, Ending ending, const Tensor& y) const {
        const int filters = filters_of(group), first_filter = static_cast<int>(group) * group_;
        const int32_t* weights = pass.weights + kTilePoints * words_ * first_filter;
        int32_t* rows = pass.products;
        for (size_t span = 0; span < spans_; ++span) {
            const size_t words = words_of(span);
            for (size_t point = 0; point < kTilePoints;
                 ++point, weights += words * filters, rows += product_step_) {
                const int32_t* input = pass.input + point * input_step_ + span * kSpanWords;
                job_.kernels.pairs.multiply({reinterpret_cast<const std::byte*>(input), starts_.data(),
                                             static_cast<int>(pass.tiles), 1, static_cast<int>(words), 0,
                                             weights, filters, rows});
            }
        }
        ending.biases += first_filter;
        ending.factors += first_filter;
        const Tensor part = y.slice(first_filter, filters);

        for (size_t tile = 0, run = 0; tile < pass.tiles; tile += run) {
            const Corner corner = corner_of(pass.first + tile);
            run = std::min({kRun, pass.tiles - tile, across_ - corner.column / kTileSide});
            for (size_t span = 0; span < spans_; ++span) {
                job_.kernels.transform_output(
                    pass.products + span * kTilePoints * product_step_ + tile * filters,
                    static_cast<ptrdiff_t>(product_step_), static_cast<int>(run), filters, span > 0, rows);
            }
            const size_t width = std::min<size_t>(run * kTileSide, y.width - corner.column);
            for (int row = 0; row < std::min(kTileSide, y.height - corner.row); ++row) {
                const size_t target = (corner.image * y.height + corner.row + row) * y.width + corner.column;
                job_.kernels.finish(ending, rows + row * run * kTileSide * filters,
                                    pixel_range(part, target, target + width));
            }
        }
    }

    IntegerJob job_;
    ConvolutionShape s_;
    size_t across_, down_, tiles_, words_, spans_;
    int group_;  ///< Two panels of filters.
    std::vector<uint8_t> padding_;
    bool shares_filters_ = false;
    size_t block_ = 0, input_step_ = 0, product_step_ = 0, input_bytes_ = 0, part_bytes_ = 0;
    std::vector<int32_t> starts_;
};

}  // namespace

MethodPointer plan_integer_winograd(const IntegerJob& job) {
    const ConvolutionShape& s = job.shape;
    const int panel = 2 * job.kernels.lanes;
    if (s.size != 3 || s.stride_x != 1 || s.stride_y != 1 || s.channels % panel != 0 ||
        s.filters % panel != 0)
        return nullptr;
    // Few tiles cannot pay for reading weights that are four or eight times as large. With AVX-512 VNNI they
    // save only half of the arithmetic, so weights that no cache holds need more of them.
    constexpr size_t kLargeKernel = size_t{9} * 256 * 256;
    const int fewest_pixels =
        job.kernels.has_vnni && job.kernels.lanes == 16 && s.kernel_count() >= kLargeKernel ? 200 : 48;
    if (s.output_height() * s.output_width() < fewest_pixels) return nullptr;
    return std::make_unique<IntegerWinograd>(job);
}

}  // namespace stoker
