// Each band of the target is a matrix product of its windows, where they lie, and the packed kernel.

#include "backend/cpu/bands.h"
#include "backend/cpu/convolver.h"
#include "stoker/base/buffer.h"

namespace stoker {
namespace {

/// With few pixels for each thread, the threads share out the columns too.
size_t count_column_parts(const ThreadPool& pool, const ConvolutionShape& s, bool backward) {
    constexpr size_t kFewestPixels = 24;
    if (s.groups > 1) return 1;
    const Tensor target = backward ? s.input(nullptr) : s.output(nullptr);
    return std::min(divide_up(target.channels, pool.kernels().product.panel),
                    divide_up(pool.size() * kFewestPixels, target.pixels()));
}

/// The packed kernel is [phase][group][panel][cell][source channel][panel's column].
class DirectConvolver : public Convolver {
public:
    DirectConvolver(const ThreadPool& pool, const ConvolutionShape& s, bool backward)
        : pool_(pool),
          kernels_(pool.kernels().product),
          shape_(s),
          backward_(backward),
          groups_(s.groups),
          depth_((backward ? s.filters : s.channels) / s.groups),
          columns_((backward ? s.channels : s.filters) / groups_),
          part_columns_(static_cast<int>(
              round_up(divide_up(columns_, count_column_parts(pool, s, backward)), kernels_.panel))),
          bands_(s, backward, divide_up(pool.size(), divide_up(columns_, part_columns_))) {
        for (const Bands::Phase& phase : bands_.phases()) {
            phases_.push_back(join_cells(phase));
            phases_.back().packed_offset = packed_floats_;
            packed_floats_ += groups_ * group_floats(phase);
        }
    }

    size_t packed_floats() const override { return packed_floats_; }
    size_t scratch_floats() const override { return pool_.size() * own_floats(); }
    size_t pieces() const override { return bands_.count(); }

    void pack(const float* kernel, float* packed) const override {
        const int step = 4 * kernels_.panel;
        const size_t parts = divide_up(columns_, step);
        pool_.deal(groups_ * parts, [&](size_t /*part*/, size_t task) {
            const int column = static_cast<int>(task % parts) * step;
            for (size_t phase = 0; phase < phases_.size(); ++phase)
                pack_part(kernel, phase, task / parts, column, std::min(step, columns_ - column), packed);
        });
    }

    void run(const Job& job) const override {
        const size_t bands = bands_.count();
        const bool narrow = shape_.type != DataType::f32;
        const bool in_place = bands_.pointwise() && !narrow && job.source_map == nullptr;
        const size_t tasks = bands * divide_up(columns_, part_columns_);
        pool_.deal_ahead(tasks, [&](size_t part, size_t task, size_t next) {
            const Band band = bands_.at(task % bands);
            const int column = static_cast<int>(task / bands) * part_columns_;
            const int columns = std::min(part_columns_, columns_ - column);
            float* const own = job.scratch + part * own_floats();
            const Tensor source = in_place
                                      ? bands_.target_of(band, job.source)
                                      : bands_.stage(pool_.kernels(), band, job.source, job.source_map, own);
            const Tensor target = bands_.target_of(band, job.target).slice(column, groups_ * columns);
            const Tensor sums = narrow ? scratch_pixels(own + bands_.staged_floats(), target.pixels(),
                                                        target.channels, target.channels)
                                       : target;
            Readahead readahead;
            if (next < tasks) {
                const Band following = bands_.at(next % bands);
                const Tensor ahead = bands_.target_of(following, job.target);
                if (part_columns_ >= columns_) readahead.add(ahead, 0, ahead.pixels());
                bands_.read_ahead(following, job.source, readahead);
            }
            readahead.spread_over(target.count() * depth_ * shape_.size * shape_.size / phases_.size() + 1);
            for (int group = 0; group < groups_; ++group) {
                for (size_t phase = 0; phase < phases_.size(); ++phase)
                    multiply(job, band, phase, source, group, column, sums.slice(group * columns, columns),
                             readahead);
            }
            pool_.kernels().normalize.activate(job.epilogue.rest, sums);
            if (narrow) pool_.kernels().element.convert(sums, 1, target);
            if (job.moments != nullptr) job.moments->measure(pool_.kernels(), task % bands, target, column);
        });
    }

private:
    /// A thread's staged source and, in bf16, its band of the target before rounding.
    size_t own_floats() const {
        const size_t sums = shape_.type == DataType::f32 ? 0 : bands_.most_pixels() * groups_ * columns_;
        return bands_.staged_floats() + round_up(sums, 16);
    }

    struct PhaseRuns {
        std::vector<ptrdiff_t> starts;
        int length = 0;
        size_t packed_offset = 0;
    };

    /// Cells that follow each other in memory make one run, which matters where channels are few.
    PhaseRuns join_cells(const Bands::Phase& phase) const {
        const std::vector<ptrdiff_t>& offsets = phase.offsets;
        const auto follows = [&](size_t cell) { return offsets[cell] == offsets[cell - 1] + depth_; };
        size_t together = 1;
        while (shape_.groups == 1 && together < offsets.size() && follows(together)) ++together;
        PhaseRuns runs{.length = static_cast<int>(together) * depth_};
        for (size_t cell = 0; cell < offsets.size(); cell += together) runs.starts.push_back(offsets[cell]);
        return runs;
    }

    ptrdiff_t panel_floats(const Bands::Phase& phase) const {
        return std::ssize(phase.cells) * depth_ * kernels_.panel;
    }
    size_t group_floats(const Bands::Phase& phase) const {
        return divide_up(columns_, kernels_.panel) * panel_floats(phase);
    }

    template <typename T>
    Panels<T> packed_panels(T* packed, size_t index, size_t group, int column) const {
        const Bands::Phase& phase = bands_.phases()[index];
        return {packed + phases_[index].packed_offset + group * group_floats(phase) +
                    column / kernels_.panel * panel_floats(phase),
                kernels_.panel, panel_floats(phase)};
    }

    void pack_part(const float* kernel, size_t phase, size_t group, int column, int columns,
                   float* packed) const {
        const ptrdiff_t cell_floats = shape_.channels / shape_.groups;
        const ptrdiff_t filter_floats = cell_floats * shape_.size * shape_.size;
        const float* first = kernel + group * (shape_.filters / groups_) * filter_floats +
                             column * (backward_ ? 1 : filter_floats);
        Panels<float> target = packed_panels(packed, phase, group, column);
        for (const int cell : bands_.phases()[phase].cells) {
            (backward_ ? kernels_.pack_rows : kernels_.pack_columns)(first + cell * cell_floats,
                                                                     filter_floats, depth_, columns, target);
            target.data += depth_ * target.row_step;
        }
    }

    void multiply(const Job& job, const Band& band, size_t index, const Tensor& source, int group, int column,
                  const Tensor& target, Readahead& readahead) const {
        const Bands::Phase& phase = bands_.phases()[index];
        const PhaseRuns& runs = phases_[index];
        const int rows = bands_.windows_in(band, phase);
        if (rows == 0) return;
        Epilogue epilogue = job.epilogue;
        if (epilogue.bias != nullptr) epilogue.bias += group * columns_ + column;
        kernels_.multiply({.rows = rows,
                           .columns = target.channels,
                           .depth = {runs.starts.data(), static_cast<int>(runs.starts.size()), runs.length},
                           .a = source.slice(group * depth_, depth_).pixel<float>(0),
                           .a_order = phase.windows.empty() ? nullptr : phase.windows.data(),
                           .a_row_step = source.stride,
                           .a_depth_step = 1,
                           .b = packed_panels(job.kernel, index, group, column),
                           .streams_b = packed_floats_ > kCachedKernel,
                           .c = {target.pixel<float>(0), target.stride, kernels_.panel},
                           .c_order = phase.targets.empty() ? nullptr : phase.targets.data(),
                           .adds = false,
                           .epilogue = epilogue,
                           .readahead = &readahead});
    }

    const ThreadPool& pool_;
    const ProductKernels& kernels_;
    ConvolutionShape shape_;
    bool backward_;
    int groups_;
    int depth_, columns_;  ///< A group's channels in the source and in the target.
    int part_columns_;
    Bands bands_;
    std::vector<PhaseRuns> phases_;
    size_t packed_floats_ = 0;
};

}  // namespace

std::unique_ptr<Convolver> make_direct_convolver(const ThreadPool& pool, const ConvolutionShape& shape,
                                                 ConvolverUse use) {
    return std::make_unique<DirectConvolver>(pool, shape, use == ConvolverUse::backward);
}

}  // namespace stoker
