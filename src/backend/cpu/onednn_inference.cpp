// Inference on oneDNN, for CPUs that multiply bf16 in hardware. The weights are reordered once, and the bias
// and the activation are the convolution's own last steps.

#include <algorithm>
#include <optional>
#include <unordered_map>

#include "backend/cpu/convolutions.h"
#include "backend/cpu/inference.h"
#include "backend/cpu/onednn.h"

namespace stoker {
namespace {

using namespace onednn;

std::optional<dnnl::post_ops> ending_for(Activation activation) {
    dnnl::post_ops ending;
    const auto with = [&](dnnl::algorithm kind, float alpha) {
#if DNNL_VERSION_MAJOR >= 3
        ending.append_eltwise(kind, alpha, 0);
#else
        ending.append_eltwise(1, kind, alpha, 0);
#endif
        return ending;
    };
    switch (activation) {
        case Activation::linear: return ending;
        case Activation::relu: return with(dnnl::algorithm::eltwise_relu, 0);
        case Activation::leaky: return with(dnnl::algorithm::eltwise_relu, kLeakySlope);
        case Activation::logistic: return with(dnnl::algorithm::eltwise_logistic, 0);
        case Activation::swish: return with(dnnl::algorithm::eltwise_swish, 1);
#if DNNL_VERSION_MAJOR * 100 + DNNL_VERSION_MINOR >= 203
        case Activation::mish: return with(dnnl::algorithm::eltwise_mish, 0);
#endif
        default: return std::nullopt;
    }
}

memory::desc describe_bias(const ConvolutionShape& s) {
    return {{s.filters}, memory::data_type::f32, memory::format_tag::a};
}

dnnl::convolution_forward::primitive_desc describe_layer(const ConvolutionShape& s,
                                                         const dnnl::post_ops& ending) {
    const memory::dims strides = {s.stride_y, s.stride_x}, gaps = {s.dilation - 1, s.dilation - 1};
    const memory::dims padding = {s.padding, s.padding};
    return make_description<dnnl::convolution_forward>(
        ending, std::tuple(), dnnl::prop_kind::forward_inference, dnnl::algorithm::convolution_direct,
        describe(s.input(nullptr)), describe_kernel(s, s.type, false), describe_bias(s),
        describe(s.output(nullptr)), strides, gaps, padding, padding);
}

/// The packed weights are the kernel, and then the bias. Its fast code takes only dense tensors, so a slice
/// goes through the workspace.
class OneDnnInference : public FusedConvolution {
public:
    OneDnnInference(const ThreadPool& pool, const ConvolutionShape& shape, const dnnl::post_ops& ending)
        : pool_(pool),
          shape_(shape),
          description_(describe_layer(shape, ending)),
          convolution_(description_),
          stream_(cpu_engine()),
          arguments_{{DNNL_ARG_SRC, unbound(description_.src_desc())},
                     {DNNL_ARG_WEIGHTS, unbound(description_.weights_desc())},
                     {DNNL_ARG_BIAS, unbound(describe_bias(shape))},
                     {DNNL_ARG_DST, unbound(description_.dst_desc())},
                     {DNNL_ARG_SCRATCHPAD, unbound(description_.scratchpad_desc())}},
          kernel_at_(packed_.take(description_.weights_desc().get_size())),
          bias_at_(packed_.take(shape.filters * sizeof(float))),
          scratch_at_(workspace_.take(description_.scratchpad_desc().get_size())),
          input_at_(workspace_.take(shape.input(nullptr).bytes())),
          output_at_(workspace_.take(shape.output(nullptr).bytes())) {}

    size_t packed_bytes() const override { return packed_.bytes(); }
    size_t workspace_bytes() const override { return workspace_.bytes(); }

    void pack(const float* kernel, const float* bias, void* packed) const override {
        pool_.activate();
        memory ours(describe_kernel(shape_, DataType::f32, true), cpu_engine(), const_cast<float*>(kernel));
        memory theirs(description_.weights_desc(), cpu_engine(), at(packed, kernel_at_));
        dnnl::reorder(ours, theirs).execute(stream_, ours, theirs);
        stream_.wait();
        std::copy_n(bias, shape_.filters, static_cast<float*>(at(packed, bias_at_)));
    }

    void run(const Tensor& x, const void* packed, const Tensor& y, void* workspace) const override {
        pool_.activate();
        const Tensor input = x.dense() ? x : shape_.input(at(workspace, input_at_));
        const Tensor output = y.dense() ? y : shape_.output(at(workspace, output_at_));
        if (!x.dense()) convert_tensor(pool_, x, 1, input);
        arguments_.at(DNNL_ARG_SRC).set_data_handle(input.data);
        arguments_.at(DNNL_ARG_WEIGHTS).set_data_handle(at(packed, kernel_at_));
        arguments_.at(DNNL_ARG_BIAS).set_data_handle(at(packed, bias_at_));
        arguments_.at(DNNL_ARG_DST).set_data_handle(output.data);
        arguments_.at(DNNL_ARG_SCRATCHPAD).set_data_handle(at(workspace, scratch_at_));
        convolution_.execute(stream_, arguments_);
        stream_.wait();
        if (!y.dense()) convert_tensor(pool_, output, 1, y);
    }

private:
    static void* at(const void* start, size_t offset) {
        return const_cast<std::byte*>(static_cast<const std::byte*>(start)) + offset;
    }

    const ThreadPool& pool_;
    ConvolutionShape shape_;
    dnnl::convolution_forward::primitive_desc description_;
    dnnl::convolution_forward convolution_;
    mutable dnnl::stream stream_;
    std::unordered_map<int, memory> arguments_;
    WorkspaceLayout packed_, workspace_;
    size_t kernel_at_, bias_at_, scratch_at_, input_at_, output_at_;
};

}  // namespace

std::unique_ptr<FusedConvolution> plan_onednn_inference(const ThreadPool& pool, const ConvolutionShape& shape,
                                                        Activation activation) {
    const std::optional<dnnl::post_ops> ending = ending_for(activation);
    if (!ending) return nullptr;
    pool.activate();  // a primitive is made for a thread count
    try {
        return std::make_unique<OneDnnInference>(pool, shape, *ending);
    } catch (const dnnl::error& error) {
        if (error.status == dnnl_unimplemented) return nullptr;
        throw;
    }
}

}  // namespace stoker
