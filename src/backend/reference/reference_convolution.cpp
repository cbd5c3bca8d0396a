#include "backend/reference/reference_convolution.h"

#include <algorithm>

namespace stoker {
namespace {

class ReferenceConvolution : public ConvolutionPlan {
public:
    ReferenceConvolution(const ConvolutionShape& shape, ConvolutionPass pass)
        : s_(shape), pass_(pass), depth_(shape.channels / shape.groups) {}

    size_t workspace_bytes() const override { return 0; }

    // Each pass is shared out along an axis on which no two threads write the same value.
    void run(const ConvolutionData& data) override {
        if (pass_ == ConvolutionPass::backward_kernel) {
#pragma omp parallel for
            for (int filter = 0; filter < s_.filters; ++filter) {
                for (int image = 0; image < s_.images; ++image) {
                    for_each_tap(data, image, filter, filter + 1,
                                 [&](const float* x, float* dw, const float& dy) { add_scaled(x, dy, dw); });
                }
            }
            return;
        }
        const bool forward = pass_ == ConvolutionPass::forward;
        const Tensor result = forward ? s_.output(data.output) : s_.input(data.input);
        std::fill_n(result.pixel<float>(0), result.count(), 0.F);
#pragma omp parallel for
        for (int image = 0; image < s_.images; ++image) {
            if (forward) {
                for_each_tap(data, image, 0, s_.filters,
                             [&](const float* x, const float* w, float& y) { y += dot(x, w); });
            } else {
                for_each_tap(data, image, 0, s_.filters,
                             [&](float* dx, const float* w, const float& dy) { add_scaled(w, dy, dx); });
            }
        }
    }

private:
    float dot(const float* a, const float* b) const {
        float sum = 0;
#if !defined(_MSC_VER)
#pragma omp simd reduction(+ : sum)
#endif
        for (int c = 0; c < depth_; ++c) sum += a[c] * b[c];
        return sum;
    }

    void add_scaled(const float* source, float factor, float* target) const {
        for (int c = 0; c < depth_; ++c) target[c] += factor * source[c];
    }

    /// Visits each output value with each kernel cell and the input pixel under it, at the filter's group.
    template <typename Visitor>
    void for_each_tap(const ConvolutionData& data, size_t image, int first_filter, int end_filter,
                      Visitor visit) const {
        const Tensor input = s_.input(data.input);
        const Tensor output = s_.output(data.output);
        const size_t cells = static_cast<size_t>(s_.size) * s_.size;
        const int filters_per_group = s_.filters / s_.groups;
        for (int at = 0; at < output.height * output.width; ++at) {
            auto* out = output.pixel<float>(image * output.height * output.width + at);
            for (int cell = 0; cell < s_.size * s_.size; ++cell) {
                const int y = at / output.width * s_.stride_y - s_.padding + cell / s_.size * s_.dilation;
                const int x = at % output.width * s_.stride_x - s_.padding + cell % s_.size * s_.dilation;
                if (y < 0 || y >= s_.height || x < 0 || x >= s_.width) continue;
                auto* in = input.pixel<float>((image * s_.height + y) * s_.width + x);
                for (int filter = first_filter; filter < end_filter; ++filter) {
                    const size_t group = filter / filters_per_group;
                    visit(in + group * depth_,
                          static_cast<float*>(data.kernel) + (filter * cells + cell) * depth_, out[filter]);
                }
            }
        }
    }

    ConvolutionShape s_;
    ConvolutionPass pass_;
    int depth_;  ///< Input channels of one group.
};

}  // namespace

std::unique_ptr<ConvolutionPlan> plan_reference_convolution(const ConvolutionShape& shape,
                                                            ConvolutionPass pass) {
    return std::make_unique<ReferenceConvolution>(shape, pass);
}

}  // namespace stoker
