#include "backend/cpu/backward_sweep.h"

#include "backend/cpu/bands.h"
#include "stoker/base/buffer.h"

namespace stoker {

void BackwardSweep::lay_out(const Sizes& sizes) {
    sizes_ = sizes;
    sizes_.scratch_floats = round_up(sizes.scratch_floats, 16);
    input_floats_ = round_up(sizes.most_pixels * spread_stride(shape_.channels) + 16, 16);
    widened_ = layout_.take(widened_kernel_bytes(shape_));
    packed_ = layout_.take(sizes.packed_floats * sizeof(float));
    sums_ = layout_.take(sizes.pieces * sizes.sum_floats * sizeof(float));
    scratch_ = layout_.take(pool_.size() * own_floats() * sizeof(float));
}

void BackwardSweep::run(const BackwardData& data) {
    delta_map_.reset();
    if (data.normalization != nullptr) {
        delta_map_ = normalizer_.start_backward(shape_.output(data.output), *data.normalization,
                                                data.output_delta, *data.deltas);
    }
    input_map_ = mapper_.prepare_input(data, shape_.channels);
    if (data.input_sums != nullptr)
        input_sums_.start(shape_.channels, input_map_->repeats, sizes_.pieces, pool_.size());
    if (data.input_delta != nullptr) {
        pack(widen_kernel(pool_, shape_, data.kernel, WorkspaceLayout::at<float>(data, widened_)),
             WorkspaceLayout::at<float>(data, packed_));
    }

    pool_.deal(sizes_.pieces, [&](size_t part, size_t index) {
        Piece piece(*this, data, part, index);
        run_piece(piece);
        piece.finish();
    });

    if (data.input_sums != nullptr) input_sums_.finish(data.input_sums);
    if (data.kernel_delta == nullptr) return;
    auto* const sums = WorkspaceLayout::at<float>(data, sums_);
    pool_.deal_ranges(sizes_.sum_floats, sizes_.pieces, [&](size_t begin, size_t end) {
        const auto of = [&](size_t piece) {
            return scratch_pixels(sums + piece * sizes_.sum_floats + begin, end - begin, 1, 1);
        };
        for (size_t piece = 1; piece < sizes_.pieces; ++piece)
            pool_.kernels().element.add(of(0), of(piece), of(0));
    });
    add_sums(sums, data.kernel_delta);
}

BackwardSweep::Piece::Piece(BackwardSweep& sweep, const BackwardData& data, size_t part, size_t piece)
    : index(piece),
      kernel(data.input_delta != nullptr ? WorkspaceLayout::at<float>(data, sweep.packed_) : nullptr),
      sums(data.kernel_delta != nullptr
               ? WorkspaceLayout::at<float>(data, sweep.sums_) + piece * sweep.sizes_.sum_floats
               : nullptr),
      scratch(WorkspaceLayout::at<float>(data, sweep.scratch_) + part * sweep.own_floats()),
      sweep_(sweep),
      data_(data),
      part_(part) {
    if (sums != nullptr) std::fill_n(sums, sweep.sizes_.sum_floats, 0.F);
}

void BackwardSweep::Piece::stage_delta(size_t begin, size_t end, const Tensor& staged) const {
    const Kernels& kernels = sweep_.pool_.kernels();
    const Tensor dy = pixel_range(data_.output_delta, begin, end);
    if (!sweep_.delta_map_) return kernels.element.convert(dy, 1, staged);
    kernels.normalize.input_deltas(pixel_range(output(), begin, end), *sweep_.delta_map_, dy, staged);
}

// The first array holds the input, and the second its slopes.
Tensor BackwardSweep::Piece::own_pixels(int array) const {
    const int channels = sweep_.shape_.channels;
    return scratch_pixels(scratch + sweep_.sizes_.scratch_floats + array * sweep_.input_floats_,
                          end_ - begin_, channels, spread_stride(channels));
}

Tensor BackwardSweep::Piece::stage_input(size_t begin, size_t end) {
    begin_ = begin;
    end_ = end;
    const Kernels& kernels = sweep_.pool_.kernels();
    const Tensor staged = own_pixels(0);
    if (data_.input == nullptr) return staged;
    const Tensor x = pixel_range(sweep_.shape_.input(data_.input), begin, end);
    if (data_.input_sums != nullptr) {
        kernels.normalize.apply_with_slopes(x, *sweep_.input_map_, staged, own_pixels(1));
    } else if (sweep_.input_map_ == nullptr && x.type == DataType::f32 && staged.dense() &&
               x.channels % kernels.product.lanes == 0) {
        return x;
    } else if (sums != nullptr) {
        copy_through(kernels, x, sweep_.input_map_, staged);
    }
    return staged;
}

Tensor BackwardSweep::Piece::input_delta() const {
    const ConvolutionShape& shape = sweep_.shape_;
    return shape.type == DataType::f32 ? pixel_range(shape.input(data_.input_delta), begin_, end_)
                                       : own_pixels(0);
}

void BackwardSweep::Piece::finish_input_delta() {
    const Kernels& kernels = sweep_.pool_.kernels();
    const Tensor dx = pixel_range(sweep_.shape_.input(data_.input_delta), begin_, end_);
    DeltaEnding ending{.delta = input_delta()};
    if (data_.other_delta.data != nullptr) ending.other = pixel_range(data_.other_delta, begin_, end_);
    if (data_.input_sums != nullptr) {
        ending.slopes = own_pixels(1);
        ending.x = pixel_range(sweep_.shape_.input(data_.input), begin_, end_);
        ending.map = sweep_.input_map_;
        ending.sums = sweep_.input_sums_.sums(part_);
        ending.products = sweep_.input_sums_.products(part_);
        kernels.normalize.end_deltas(ending, dx);
        unsummed_pixels_ += end_ - begin_;
        if (unsummed_pixels_ >= DeltaSums::stretch(ending.map->repeats)) finish();
    } else if (ending.other.data != nullptr) {
        kernels.normalize.end_deltas(ending, dx);
    } else if (dx.type != DataType::f32) {
        kernels.element.convert(ending.delta, 1, dx);
    }
}

void BackwardSweep::Piece::finish() {
    if (unsummed_pixels_ > 0) sweep_.input_sums_.end_stretch(part_, index);
    unsummed_pixels_ = 0;
}

void BackwardSweep::Piece::read_input_ahead(size_t begin, size_t end, Readahead& readahead) const {
    const Tensor input = sweep_.shape_.input(data_.input);
    end = std::min(end, input.pixels());
    readahead.add(sweep_.shape_.input(data_.input_delta), begin, end);
    readahead.add(input, begin, end);
    readahead.add(data_.other_delta, begin, end);
}

}  // namespace stoker
