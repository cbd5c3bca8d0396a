#include <fmt/core.h>

#include "backend/cpu/convolutions.h"
#include "backend/cpu/onednn.h"

namespace stoker {
namespace {

using namespace onednn;

dnnl::primitive_desc describe_pass(const ConvolutionShape& s, ConvolutionPass pass) {
    const memory::desc input = describe(s.input(nullptr));
    const memory::desc output = describe(s.output(nullptr));
    const memory::desc kernel = describe_kernel(s, s.type, false);
    const memory::dims strides = {s.stride_y, s.stride_x};
    const memory::dims gaps = {s.dilation - 1, s.dilation - 1};
    const memory::dims padding = {s.padding, s.padding};
    const auto direct = dnnl::algorithm::convolution_direct;

    // Without a fused bias the two kinds compute the same, and the inference kind has more implementations.
    const auto kind = pass == ConvolutionPass::forward ? dnnl::prop_kind::forward_inference
                                                       : dnnl::prop_kind::forward_training;
    auto forward = make_description<dnnl::convolution_forward>({}, std::tuple(), kind, direct, input, kernel,
                                                               output, strides, gaps, padding, padding);
    if (pass == ConvolutionPass::forward) return dnnl::primitive_desc(forward);
    if (pass == ConvolutionPass::backward_input) {
        return make_description<dnnl::convolution_backward_data>(
            {}, std::tuple(forward), direct, input, kernel, output, strides, gaps, padding, padding);
    }
    return make_description<dnnl::convolution_backward_weights>({}, std::tuple(forward), direct, input,
                                                                describe_kernel(s, DataType::f32, false),
                                                                output, strides, gaps, padding, padding);
}

class OneDnnConvolution : public ConvolutionPlan {
public:
    OneDnnConvolution(const ThreadPool& pool, const ConvolutionShape& shape, ConvolutionPass pass)
        : pool_(pool), writes_kernel_(pass == ConvolutionPass::backward_kernel), stream_(cpu_engine()) {
        const dnnl::primitive_desc description = describe_pass(shape, pass);
        convolution_ = dnnl::primitive(description);
        const memory::desc packed =
            writes_kernel_ ? description.diff_weights_desc(0) : description.weights_desc(0);
        input_ = unbound(describe(shape.input(nullptr)));
        output_ = unbound(describe(shape.output(nullptr)));
        kernel_ = unbound(describe_kernel(shape, writes_kernel_ ? DataType::f32 : shape.type, true));
        packed_ = unbound(packed);
        scratch_ = unbound(description.scratchpad_desc());
        packed_offset_ = layout_.take(packed.get_size());
        scratch_offset_ = layout_.take(description.scratchpad_desc().get_size());

        arguments_ = {{pass == ConvolutionPass::backward_input ? DNNL_ARG_DIFF_SRC : DNNL_ARG_SRC, input_},
                      {writes_kernel_ ? DNNL_ARG_DIFF_WEIGHTS : DNNL_ARG_WEIGHTS, packed_},
                      {pass == ConvolutionPass::forward ? DNNL_ARG_DST : DNNL_ARG_DIFF_DST, output_},
                      {DNNL_ARG_SCRATCHPAD, scratch_}};
        repack_ =
            writes_kernel_ ? dnnl::reorder(packed_, kernel_, adding()) : dnnl::reorder(kernel_, packed_);
    }

    size_t workspace_bytes() const override { return layout_.bytes(); }

    void run(const ConvolutionData& data) override {
        pool_.activate();
        input_.set_data_handle(data.input);
        output_.set_data_handle(data.output);
        kernel_.set_data_handle(data.kernel);
        packed_.set_data_handle(WorkspaceLayout::at(data, packed_offset_));
        scratch_.set_data_handle(WorkspaceLayout::at(data, scratch_offset_));
        if (!writes_kernel_) repack_.execute(stream_, kernel_, packed_);
        convolution_.execute(stream_, arguments_);
        if (writes_kernel_) repack_.execute(stream_, packed_, kernel_);
        stream_.wait();
    }

private:
    static dnnl::primitive_attr adding() {
        dnnl::post_ops operations;
        operations.append_sum();
        dnnl::primitive_attr attributes;
        attributes.set_post_ops(operations);
        return attributes;
    }

    const ThreadPool& pool_;
    bool writes_kernel_;
    dnnl::stream stream_;
    dnnl::primitive convolution_;
    dnnl::reorder repack_;
    memory input_, output_, kernel_, packed_, scratch_;
    std::unordered_map<int, memory> arguments_;
    WorkspaceLayout layout_;
    size_t packed_offset_ = 0, scratch_offset_ = 0;
};

}  // namespace

PlanPointer plan_onednn(const ThreadPool& pool, const ConvolutionShape& shape, ConvolutionPass pass) {
    // With AVX-512, oneDNN 2.6 can give NaN as the delta of a kernel that is larger than its input.
    if (pass == ConvolutionPass::backward_kernel && shape.size > std::min(shape.height, shape.width))
        return nullptr;
    pool.activate();  // a primitive is made for a thread count
    try {
        return std::make_unique<OneDnnConvolution>(pool, shape, pass);
    } catch (const dnnl::error& error) {
        if (error.status == dnnl_unimplemented) return nullptr;
        throw;
    }
}

std::string describe_onednn() {
    const dnnl::version_t* version = dnnl::version();
    return fmt::format("oneDNN {}.{}.{}", version->major, version->minor, version->patch);
}

}  // namespace stoker
