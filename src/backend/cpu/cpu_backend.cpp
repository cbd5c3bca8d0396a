#include <fmt/core.h>

#include <cmath>
#include <exception>
#include <numeric>
#include <span>

#include "backend/cpu/attender.h"
#include "backend/cpu/bands.h"
#include "backend/cpu/convolutions.h"
#include "backend/cpu/cpu_integers.h"
#include "backend/cpu/inference.h"
#include "backend/cpu/normalizer.h"
#include "backend/host_backend.h"
#include "stoker/backend/devices.h"
#include "stoker/base/error.h"
#include "stoker/base/process.h"

namespace stoker {
namespace {

bool has_fast_bf16() {
    return cpu_info().has_bf16 && !describe_onednn().empty();
}

DataType automatic_type() {
    const std::string chosen = environment_variable("STOKER_CPU_PRECISION").value_or("");
    if (chosen.empty()) return has_fast_bf16() ? DataType::bf16 : DataType::f32;
    for (const DataType type : {DataType::f32, DataType::bf16}) {
        if (chosen == name_of(type)) return type;
    }
    fail("STOKER_CPU_PRECISION is '{}'. Set it to fp32 or bf16, or leave it empty.", chosen);
}

class CpuBackend : public HostBackend {
public:
    explicit CpuBackend(const CpuOptions& options)
        : pool_(options.threads > 0 ? options.threads : usable_cores(), options.vectors),
          narrow_pool_(pool_.size(), std::min(options.vectors, VectorLevel::avx2)),
          convolutions_(options.convolutions) {}
    ~CpuBackend() override { drop_plans(); }

    DeviceInfo info() const override {
        return {.name = fmt::format("{}, {}, {} compute thread{}", cpu_info().name, name_of(pool_.level()),
                                    pool_.size(), pool_.size() == 1 ? "" : "s"),
                .fastest_type = automatic_type(),
                .evaluation_batch = 4,
                .fingerprint = fmt::format("{}, {}, {}, build {}", cpu_info().name, name_of(pool_.level()),
                                           describe_onednn(), STOKER_CPU_BUILD)};
    }

    std::string why_not(DataType type) const override {
        return type == DataType::f16 ? "fp16 needs a GPU; on the CPU use bf16 or fp32" : "";
    }

    IntegerOperations* integers() override {
        if (!integers_)
            integers_ = choose_integers(pool_.size(),
                                        integer_paths(pool_.level(), convolutions_ != CpuConvolutions::own));
        return integers_.get();
    }

    void zero(const Tensor& y) override {
        pool_.deal_ranges(y.pixels(), y.channels, [&](size_t begin, size_t end) {
            for (size_t p = begin; p < end; ++p)
                std::memset(pixel_range(y, p, p + 1).data, 0, y.channels * size_of(y.type));
        });
    }

    void convert(const Tensor& x, const Tensor& y, float factor, const float* device_factor) override {
        convert_tensor(pool_, x, device_factor != nullptr ? factor * *device_factor : factor, y);
    }

    void add(const Tensor& a, const Tensor& b, const Tensor& y) override {
        pool_.deal_ranges(y.pixels(), y.channels, [&](size_t begin, size_t end) {
            kernels().element.add(pixel_range(a, begin, end), pixel_range(b, begin, end),
                                  pixel_range(y, begin, end));
        });
    }

    void multiply(const Tensor& x, const Tensor& gate, const Tensor& y) override {
        for_each_row(y, [&](size_t row) {
            const size_t begin = row * y.width, end = begin + y.width, image = row / y.height;
            const Tensor factors = gate.pixels() == y.pixels() ? pixel_range(gate, begin, end)
                                                               : pixel_range(gate, image, image + 1);
            kernels().gate.multiply(pixel_range(x, begin, end), factors, pixel_range(y, begin, end));
        });
    }

    void sum_pixels(const Tensor& a, const Tensor& b, float factor, const Tensor& y) override {
        const size_t pixels = a.pixels() / a.images;
        pool_.deal(a.images, [&](size_t /*part*/, size_t image) {
            const size_t begin = image * pixels, end = begin + pixels;
            kernels().gate.sum_pixels(pixel_range(a, begin, end),
                                      b.data != nullptr ? pixel_range(b, begin, end) : b, factor,
                                      pixel_range(y, image, image + 1));
        });
    }

    void sum_channels(const Tensor& a, const Tensor& b, const Tensor& y) override {
        pool_.deal_ranges(y.pixels(), a.channels, [&](size_t begin, size_t end) {
            kernels().gate.sum_channels(pixel_range(a, begin, end), pixel_range(b, begin, end),
                                        pixel_range(y, begin, end));
        });
    }

    void batch_statistics(const Tensor& x, const BatchStatistics& statistics) override {
        normalizer_.statistics(x, statistics);
    }

    void normalize(const Tensor& x, const Normalization& normalization, const Tensor& y) override {
        normalizer_.forward(x, normalization, y);
    }

    void normalize_backward(const Tensor& x, const Normalization& normalization, const Tensor& dy,
                            const Tensor& dx, const NormalizationDeltas& deltas) override {
        normalizer_.backward(x, normalization, dy, dx, deltas);
    }

    void max_pool(const Tensor& x, const PoolWindow& window, const Tensor& y, uint8_t* winners) override {
        for_each_row(y, [&](size_t row) { kernels().spatial.max_pool(x, window, winners, row, y); });
    }

    void max_pool_backward(const Tensor& dy, const PoolWindow& window, const uint8_t* winners,
                           const Tensor& dx) override {
        for_each_row(dx,
                     [&](size_t row) { kernels().spatial.max_pool_backward(dy, window, winners, row, dx); });
    }

    void average_pool(const Tensor& x, const PoolWindow& window, const Tensor& y) override {
        for_each_row(y, [&](size_t row) { kernels().spatial.average_pool(x, window, row, y); });
    }

    void average_pool_backward(const Tensor& dy, const PoolWindow& window, const Tensor& dx) override {
        for_each_row(dx, [&](size_t row) { kernels().spatial.average_pool_backward(dy, window, row, dx); });
    }

    void upsample(const Tensor& x, float factor, const Tensor& y) override {
        for_each_row(y, [&](size_t row) { kernels().spatial.upsample(x, factor, row, y); });
    }

    void sum_blocks(const Tensor& x, float factor, const Tensor& y) override {
        for_each_row(y, [&](size_t row) { kernels().spatial.sum_blocks(x, factor, row, y); });
    }

    void reorganize(const Tensor& x, ReorgOrder order, const Tensor& y) override {
        const bool forward = y.pixels() < x.pixels();
        const Tensor& coarse = forward ? y : x;
        for_each_row(coarse, [&](size_t row) {
            kernels().spatial.reorganize(forward ? x : y, order, forward, row, coarse);
        });
    }

    void dropout(const Tensor& x, const DropoutMask& mask, const Tensor& y) override {
        pool_.deal_ranges(y.pixels(), y.channels, [&](size_t begin, size_t end) {
            kernels().element.dropout(pixel_range(x, begin, end), mask, begin * y.channels,
                                      pixel_range(y, begin, end));
        });
    }

    void attend(const Tensor& x, const Attention& attention, const Tensor& y) override {
        attender_.forward(x, attention, y);
    }

    void attend_backward(const Tensor& x, const Attention& attention, const Tensor& /*y*/, const Tensor& dy,
                         const Tensor& dx) override {
        attender_.backward(x, attention, dy, dx);
    }

    void slot_loss(const SlotRule& rule, const SlotOperands& operands, const Tensor& raw, const Tensor& delta,
                   HeadFigures* figures) override {
        image_figures_.resize(raw.images);
        pool_.deal(raw.images, [&](size_t /*part*/, size_t image) {
            const size_t first = image * raw.height * raw.width;
            image_figures_[image] =
                compute_image(rule, operands, image, raw.pixel<float>(first), delta.pixel<float>(first));
        });
        *figures = {};
        for (const HeadFigures& of_image : image_figures_) figures->add(of_image);
    }

    void aligned_loss(const AlignedLoss& loss) override {
        const AlignedLoops loops = pool_.kernels().exponential.aligned;
        const size_t images = loss.images;
        target_sums_.resize(images);
        pool_.deal(images, [&](size_t /*part*/, size_t image) {
            target_sums_[image] = assign_image(loss, image, loops);
        });
        const float target_sum = std::accumulate(target_sums_.begin(), target_sums_.end(), 0.F);
        image_figures_.resize(loss.scale_count * images);
        pool_.deal(image_figures_.size(), [&](size_t /*part*/, size_t i) {
            image_figures_[i] = learn_image(loss, loss.scales[i / images], i % images, target_sum, loops);
        });
        for (size_t i = 0; i < image_figures_.size(); ++i) {
            HeadFigures& figures = *loss.scales[i / images].figures;
            if (i % images == 0) figures = {};
            figures.add(image_figures_[i]);
        }
    }

    void update(const Update& u) override {
        const bool overflowed = !measure_deltas(u);
        const float unscale = overflowed ? 0 : 1 / u.loss_scale->scale;
        const std::span segments(u.segments, u.segment_count);
        pool_.deal_ranges(u.count, 1, [&](size_t begin, size_t end) {
            auto segment = std::ranges::upper_bound(segments, begin, {}, &ParameterSegment::offset) - 1;
            for (; begin < end; ++segment) {
                const size_t stop = std::min<size_t>(end, segment->offset + segment->count);
                kernels().element.update(u, *segment, begin, stop, unscale);
                begin = stop;
            }
        });
        u.loss_scale->after_update(overflowed);
    }

    FusedBackward* fuse_backward(const ConvolutionShape& shape) override {
        const auto [entry, is_new] = backward_plans_.try_emplace(shape);
        if (is_new && !prefers_library(shape, true))
            entry->second = (is_depthwise(shape) ? plan_depthwise_backward : plan_pointwise_backward)(
                pool_for(shape), shape);
        return entry->second.get();
    }

    std::unique_ptr<FusedConvolution> fuse(const ConvolutionShape& shape, Activation activation) override {
        if (prefers_library(shape, false)) {
            uses_library_ = true;
            if (auto plan = plan_onednn_inference(pool_, shape, activation)) return plan;
        }
        return plan_fused(pool_, shape, activation);
    }

    ChainPlanner* chain_planner() override { return &chain_planner_; }

    int host_threads() const override { return pool_.size(); }
    void keep_threads_awake(const std::function<void()>& body) override {
        uses_library_ ? body() : pool_.keep_awake(body);
    }
    void run_on_host(size_t count, const std::function<void(size_t)>& work) override {
        if (count == 1) return work(0);
        // An exception must not leave an OpenMP region.
        std::vector<std::exception_ptr> faults(pool_.size());
        pool_.share(count, [&](size_t part, size_t begin, size_t end) {
            try {
                for (size_t i = begin; i < end; ++i) work(i);
            } catch (...) {
                faults[part] = std::current_exception();
            }
        });
        for (const std::exception_ptr& fault : faults) {
            if (fault) std::rethrow_exception(fault);
        }
    }

private:
    const Kernels& kernels() const { return pool_.kernels(); }

    /// Writes the gradient's norm, and tells whether all deltas are finite. The pieces have a fixed size and
    /// are added up in order, so the norm does not depend on the threads.
    bool measure_deltas(const Update& u) {
        constexpr size_t kPiece = 8192;
        delta_summaries_.resize((u.count + kPiece - 1) / kPiece);
        pool_.deal(delta_summaries_.size(), [&](size_t /*part*/, size_t piece) {
            const size_t begin = piece * kPiece;
            delta_summaries_[piece] = kernels().element.summarize(
                u.deltas + begin, std::min(kPiece, u.count - begin), 1 / u.loss_scale->scale);
        });
        double squares = 0;
        for (const DeltaSummary& summary : delta_summaries_) squares += summary.squares;
        *u.gradient_norm = static_cast<float>(std::sqrt(squares) / u.rule.images);
        return std::ranges::all_of(delta_summaries_, &DeltaSummary::finite);
    }

    template <typename Work>
    void for_each_row(const Tensor& t, Work work) {
        pool_.deal_ranges(t.pixels() / t.width, static_cast<size_t>(t.width) * t.channels,
                          [&](size_t begin, size_t end) {
                              for (size_t row = begin; row < end; ++row) work(row);
                          });
    }

    /// Few channels that leave half of an AVX-512 vector empty run faster in vectors of half the size.
    const ThreadPool& pool_for(const ConvolutionShape& shape) const {
        const auto is_narrow = [](int channels) {
            return channels <= 8 || (channels > 16 && channels <= 24);
        };
        const bool narrow = is_narrow(shape.filters) || (is_pointwise(shape) && is_narrow(shape.channels));
        return narrow ? narrow_pool_ : pool_;
    }

    // The choice depends on the shape and the machine alone, never on a timing, so that runs repeat.
    bool prefers_library(const ConvolutionShape& shape, bool training) const {
        if (convolutions_ != CpuConvolutions::best) return convolutions_ == CpuConvolutions::library;
        // In FP32 our code is the faster, with AVX2 and with AVX-512. Layers that the memory bus limits gain
        // more from our fused passes than from any instruction.
        if (shape.type == DataType::f32 || !has_fast_bf16() || is_depthwise(shape)) return false;
        // AVX-512 BF16 doubles the rate of multiplying, but Winograd's method needs only a quarter of it.
        if (!cpu_info().has_amx && shape.stride_x == 1 && suits_winograd(pool_, shape, training))
            return false;
        const size_t few_products = training ? 12 : 24;  // for each value moved; 24 is an estimate
        return !is_pointwise(shape) || shape.groups > 1 ||
               shape.kernel_count() > few_products * (shape.channels + shape.filters);
    }

    PlanPointer plan_convolution(const ConvolutionShape& shape, ConvolutionPass pass) override {
        if (prefers_library(shape, true)) {
            uses_library_ = true;
            if (PlanPointer plan = plan_onednn(pool_, shape, pass)) return plan;
        }
        return plan_own(pool_for(shape), shape, pass);
    }

    ThreadPool pool_, narrow_pool_;
    CpuConvolutions convolutions_;
    bool uses_library_ = false;  ///< oneDNN needs OpenMP's threads for itself.
    std::unique_ptr<IntegerOperations> integers_;
    Normalizer normalizer_{pool_};
    Attender attender_{pool_};
    CpuChainPlanner chain_planner_{pool_};
    std::map<ConvolutionShape, std::unique_ptr<FusedBackward>> backward_plans_;
    std::vector<HeadFigures> image_figures_;
    std::vector<float> target_sums_;
    std::vector<DeltaSummary> delta_summaries_;
};

}  // namespace

std::unique_ptr<Backend> make_cpu_backend(const CpuOptions& options) {
    return std::make_unique<CpuBackend>(options);
}

std::string describe_cpu_backend() {
    const std::string library = describe_onednn();
    return fmt::format("CPU: {}; {}, {}{}", make_cpu_backend()->info().name,
                       library.empty() ? "no oneDNN" : library, STOKER_HAS_OPENMP ? "OpenMP" : "no OpenMP",
                       has_fast_bf16() ? ", bf16 in hardware" : "");
}

}  // namespace stoker
