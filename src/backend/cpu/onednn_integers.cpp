// Integer convolutions on AMX. oneDNN gives only the sums, of one padded band on one thread at a time. They
// are finished as all others are, so the bytes are the same.

#include <omp.h>

#include <oneapi/dnnl/dnnl.hpp>
#include <vector>

#include "backend/cpu/integer_method.h"
#include "backend/cpu/onednn.h"

namespace stoker {
namespace {

using namespace onednn;

/// A primitive is made for the thread count of that moment.
class OnOneThread {
public:
    OnOneThread() { omp_set_num_threads(1); }
    OnOneThread(const OnOneThread&) = delete;
    ~OnOneThread() { omp_set_num_threads(threads_); }

private:
    int threads_ = omp_get_max_threads();
};

class OneDnnIntegers : public IntegerMethod {
public:
    explicit OneDnnIntegers(const IntegerJob& job) : job_(job), s_(job.shape) {
        constexpr size_t kSumBytes = 512 << 10;
        const size_t height = s_.output_height(),
                     row_bytes = sizeof(int32_t) * s_.output_width() * s_.filters;
        rows_ = static_cast<int>(even_block(height, std::max<size_t>(1, kSumBytes / row_bytes),
                                            s_.images == 1 ? job.pool.size() : 1, 1));
        const memory::desc input(
            {1, s_.channels, (rows_ - 1) * s_.stride_y + s_.size, s_.width + 2 * s_.padding},
            memory::data_type::u8, memory::format_tag::nhwc);
        const memory::desc sums({1, s_.filters, rows_, s_.output_width()}, memory::data_type::s32,
                                memory::format_tag::nhwc);
        const OnOneThread alone;
        const memory::dims none = {0, 0};
        const auto description = make_description<dnnl::convolution_forward>(
            {}, std::tuple(), dnnl::prop_kind::forward_inference, dnnl::algorithm::convolution_direct, input,
            kernel(memory::format_tag::any), sums, memory::dims{s_.stride_y, s_.stride_x}, none, none);
        convolution_ = dnnl::convolution_forward(description);
        packed_ = description.weights_desc();
        sums_start_ = with_slack(input.get_size());
        scratch_start_ = sums_start_ + with_slack(sums.get_size());
        part_bytes_ = scratch_start_ + with_slack(description.scratchpad_desc().get_size());
        for (int part = 0; part < job.pool.size(); ++part) {
            parts_.push_back({dnnl::stream(cpu_engine()),
                              {{DNNL_ARG_SRC, unbound(input)},
                               {DNNL_ARG_WEIGHTS, unbound(packed_)},
                               {DNNL_ARG_DST, unbound(sums)},
                               {DNNL_ARG_SCRATCHPAD, unbound(description.scratchpad_desc())}}});
        }
    }

    size_t packed_bytes() const override { return packed_.get_size(); }
    size_t workspace_bytes() const override { return job_.pool.size() * part_bytes_; }

    void pack(const int8_t* weights, std::byte* packed) const override {
        memory from(kernel(memory::format_tag::ohwi), cpu_engine(), const_cast<int8_t*>(weights));
        memory to(packed_, cpu_engine(), packed);
        dnnl::stream stream(cpu_engine());
        dnnl::reorder(from, to).execute(stream, from, to);
        stream.wait();
    }

    void run(const Tensor& x, const std::byte* packed, const Ending& ending, const Tensor& y,
             std::byte* workspace) const override {
        for_each_band(job_.pool, y, rows_, [&](size_t part, size_t image, int first_row, int rows) {
            std::byte* band = workspace + part * part_bytes_;
            stage_band(job_, job_.kernels.quads, x, image, first_row, rows, band);
            Part& own = parts_[part];
            own.arguments.at(DNNL_ARG_SRC).set_data_handle(band);
            own.arguments.at(DNNL_ARG_WEIGHTS).set_data_handle(const_cast<std::byte*>(packed));
            own.arguments.at(DNNL_ARG_DST).set_data_handle(band + sums_start_);
            own.arguments.at(DNNL_ARG_SCRATCHPAD).set_data_handle(band + scratch_start_);
            convolution_.execute(own.stream, own.arguments);
            own.stream.wait();
            const size_t target = (image * y.height + first_row) * y.width;
            job_.kernels.finish(ending, reinterpret_cast<const int32_t*>(band + sums_start_),
                                pixel_range(y, target, target + static_cast<size_t>(rows) * y.width));
        });
    }

private:
    struct Part {
        dnnl::stream stream;
        std::unordered_map<int, memory> arguments;
    };

    memory::desc kernel(memory::format_tag layout) const {
        return {{s_.filters, s_.channels, s_.size, s_.size}, memory::data_type::s8, layout};
    }

    IntegerJob job_;
    ConvolutionShape s_;
    dnnl::primitive convolution_;
    memory::desc packed_;
    mutable std::vector<Part> parts_;
    int rows_ = 0;
    size_t sums_start_ = 0, scratch_start_ = 0, part_bytes_ = 0;
};

}  // namespace

MethodPointer plan_onednn_integers(const IntegerJob& job) {
    // Narrower layers would leave most of a tile of AMX empty. It is an estimate.
    constexpr int kFewestTaps = 64, kFewestFilters = 32;
    const ConvolutionShape& s = job.shape;
    if (s.size * s.channels < kFewestTaps || s.filters < kFewestFilters) return nullptr;
    try {
        return std::make_unique<OneDnnIntegers>(job);
    } catch (const dnnl::error& error) {
        if (error.status == dnnl_unimplemented) return nullptr;
        throw;
    }
}

}  // namespace stoker
