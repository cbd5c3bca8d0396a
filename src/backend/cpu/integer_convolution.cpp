// What the methods of an integer convolution share: the rounding, the tables of the Ending, and the choice.

#include <numeric>
#include <vector>

#include "backend/cpu/integer_method.h"

namespace stoker {
namespace {

/// So many pixels are a whole number of the groups of values that finish() takes, and a run of some length.
int repeats_for(int filters, int lanes) {
    constexpr int kLeastRun = 256;
    const int fewest = 4 * lanes / std::gcd(filters, 4 * lanes);
    return fewest * static_cast<int>(divide_up(kLeastRun, static_cast<size_t>(fewest) * filters));
}

/// The packed weights are the number of the method, the biases, the factors, and then the method's own.
class CpuIntegerConvolution : public FusedConvolution {
public:
    /// The first method that can take the weights is used. The last takes any.
    CpuIntegerConvolution(const IntegerConvolution& convolution, int lanes,
                          std::vector<MethodPointer> methods)
        : c_(convolution),
          methods_(std::move(methods)),
          repeats_(repeats_for(c_.shape.filters, lanes)),
          table_bytes_(with_slack(sizeof(float) * repeats_ * c_.shape.filters)) {}

    size_t packed_bytes() const override { return weights_start() + most(&IntegerMethod::packed_bytes); }
    size_t workspace_bytes() const override { return most(&IntegerMethod::workspace_bytes); }

    void pack(const float* kernel, const float* bias, void* packed) const override {
        const size_t filters = c_.shape.filters, taps = c_.shape.kernel_count() / filters;
        const RoundedKernel rounded = c_.round(kernel, bias);
        auto* bytes = static_cast<std::byte*>(packed);
        std::fill_n(bytes, weights_start(), std::byte{});
        auto* biases = reinterpret_cast<int32_t*>(bytes + kHeadBytes);
        auto* factors = reinterpret_cast<float*>(bytes + kHeadBytes + table_bytes_);
        for (size_t f = 0; f < filters; ++f) {
            const int8_t* weights = &rounded.weights[f * taps];
            const int32_t total = std::accumulate(weights, weights + taps, 0);
            for (size_t i = f; i < repeats_ * filters; i += filters) {
                biases[i] = rounded.biases[f] - c_.input.zero_point * total;
                factors[i] = c_.factor(rounded.scales[f]);
            }
        }
        size_t& chosen = *static_cast<size_t*>(packed);
        while (!methods_[chosen]->takes(rounded.weights.data())) ++chosen;
        methods_[chosen]->pack(rounded.weights.data(), bytes + weights_start());
    }

    void run(const Tensor& x, const void* packed, const Tensor& y, void* workspace) const override {
        const auto* bytes = static_cast<const std::byte*>(packed);
        const Ending ending{reinterpret_cast<const int32_t*>(bytes + kHeadBytes),
                            reinterpret_cast<const float*>(bytes + kHeadBytes + table_bytes_),
                            repeats_,
                            c_.activation,
                            1 / c_.output_scale(),
                            c_.output.zero_point};
        methods_[*static_cast<const size_t*>(packed)]->run(x, bytes + weights_start(), ending, y,
                                                           static_cast<std::byte*>(workspace));
    }

private:
    static constexpr size_t kHeadBytes = 128;

    size_t weights_start() const { return kHeadBytes + 2 * table_bytes_; }
    size_t most(size_t (IntegerMethod::*bytes)() const) const {
        size_t result = 0;
        for (const MethodPointer& method : methods_) result = std::max(result, (*method.*bytes)());
        return result;
    }

    IntegerConvolution c_;
    std::vector<MethodPointer> methods_;
    int repeats_;
    size_t table_bytes_;
};

}  // namespace

std::unique_ptr<FusedConvolution> plan_integer_convolution(const ThreadPool& pool,
                                                           const IntegerKernels& kernels, bool with_library,
                                                           const IntegerConvolution& convolution) {
    const IntegerJob job{pool, kernels, convolution.shape,
                         static_cast<uint8_t>(convolution.input.zero_point)};
    std::vector<MethodPointer> methods;
    if (job.shape.groups > 1) {
        methods.push_back(plan_integer_depthwise(job));
    } else {
        methods.push_back(with_library ? plan_onednn_integers(job) : nullptr);
        if (!methods[0]) methods[0] = plan_integer_winograd(job);
        const bool takes_quads =
            !kernels.needs_headroom || keeps_headroom(job.shape.size, job.shape.stride_x, job.shape.channels);
        methods.push_back(plan_integer_direct(job, takes_quads ? kernels.quads : kernels.pairs));
        std::erase(methods, nullptr);
    }
    return std::make_unique<CpuIntegerConvolution>(convolution, kernels.lanes, std::move(methods));
}

}  // namespace stoker
