// The forward pass of a convolution with one filter for each channel.

#include "backend/cpu/convolver.h"
#include "backend/cpu/stencil_rows.h"
#include "stoker/base/buffer.h"

namespace stoker {
namespace {

class DepthwiseConvolver : public Convolver {
public:
    DepthwiseConvolver(const ThreadPool& pool, const ConvolutionShape& s)
        : pool_(pool),
          rows_(pool, s, false),
          narrow_(s.type != DataType::f32),
          own_floats_(rows_.ring_floats() + (narrow_ ? round_up(rows_.width() * s.filters, 16) : 0)) {}

    size_t packed_floats() const override { return rows_.packed_floats(); }
    size_t scratch_floats() const override { return pool_.size() * own_floats_; }
    size_t pieces() const override { return rows_.pieces(); }

    void pack(const float* kernel, float* packed) const override { rows_.pack(kernel, packed); }

    void run(const Job& job) const override {
        pool_.deal(pieces(), [&](size_t part, size_t piece) {
            run_piece(job, piece, job.scratch + part * own_floats_);
        });
    }

private:
    void run_piece(const Job& job, size_t piece, float* own) const {
        const Kernels& kernels = pool_.kernels();
        StencilRows::Ring ring(rows_, own);
        const size_t first = rows_.first_row(piece);
        for (size_t row = first; row < rows_.first_row(piece + 1); ++row) {
            ring.advance(row, [&](size_t begin, size_t end, const Tensor& staged) {
                copy_through(kernels, pixel_range(job.source, begin, end), job.source_map, staged);
            });
            Readahead readahead;
            readahead.add(job.target, (row + 1) * rows_.width(),
                          std::min((row + 2) * rows_.width(), job.target.pixels()));
            ring.read_ahead(job.source, readahead);
            readahead.spread_over(rows_.products());

            const Tensor target = rows_.row_of(job.target, row);
            const Tensor sums = narrow_ ? scratch_pixels(own + rows_.ring_floats(), target.width,
                                                         target.channels, target.channels)
                                        : target;
            ring.run(kernels.stencil.correlate, job.kernel, sums, readahead, job.epilogue);
            kernels.normalize.activate(job.epilogue.rest, sums);
            if (narrow_) kernels.element.convert(sums, 1, target);
            if (job.moments == nullptr) continue;
            row == first ? job.moments->measure(kernels, piece, target)
                         : job.moments->measure_more(kernels, piece, target);
        }
    }

    const ThreadPool& pool_;
    StencilRows rows_;
    bool narrow_;
    size_t own_floats_;  ///< A thread's ring and, in bf16, its row of the target before rounding.
};

}  // namespace

std::unique_ptr<Convolver> make_depthwise_convolver(const ThreadPool& pool, const ConvolutionShape& shape) {
    return std::make_unique<DepthwiseConvolver>(pool, shape);
}

}  // namespace stoker
