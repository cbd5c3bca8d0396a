#include "backend/cpu/convolutions.h"

namespace stoker {
namespace {

class WidenedConvolution : public ConvolutionPlan {
public:
    WidenedConvolution(const Team& team, const ConvolutionShape& shape, ConvolutionPass pass,
                       ConvolutionPlan& fp32_plan)
        : team_(team),
          shape_(shape),
          pass_(pass),
          fp32_plan_(fp32_plan),
          input_(layout_.take(shape.input(nullptr).count() * sizeof(float))),
          output_(layout_.take(shape.output(nullptr).count() * sizeof(float))),
          kernel_(layout_.take(shape.kernel_count() * sizeof(float))),
          workspace_(layout_.take(fp32_plan.workspace_bytes())) {}

    size_t workspace_bytes() const override { return layout_.bytes(); }

    void run(const ConvolutionData& data) override {
        const bool writes_kernel = pass_ == ConvolutionPass::backward_kernel;
        const ConvolutionData wide{WorkspaceLayout::at(data, input_),
                                   writes_kernel ? data.kernel : WorkspaceLayout::at(data, kernel_),
                                   WorkspaceLayout::at(data, output_), WorkspaceLayout::at(data, workspace_)};
        const Tensor input = shape_.input(data.input);
        const Tensor output = shape_.output(data.output);
        const Tensor kernel = dense_tensor(data.kernel, shape_.type, shape_.filters, shape_.size, shape_.size,
                                           shape_.channels / shape_.groups);

        if (pass_ != ConvolutionPass::backward_input)
            convert_tensor(team_, input, 1, widened(input, wide.input));
        if (pass_ != ConvolutionPass::forward) convert_tensor(team_, output, 1, widened(output, wide.output));
        if (!writes_kernel) convert_tensor(team_, kernel, 1, widened(kernel, wide.kernel));
        fp32_plan_.run(wide);
        if (pass_ == ConvolutionPass::forward) convert_tensor(team_, widened(output, wide.output), 1, output);
        if (pass_ == ConvolutionPass::backward_input)
            convert_tensor(team_, widened(input, wide.input), 1, input);
    }

private:
    static Tensor widened(Tensor t, void* data) {
        t.data = data;
        t.type = DataType::f32;
        return t;
    }

    const Team& team_;
    ConvolutionShape shape_;
    ConvolutionPass pass_;
    ConvolutionPlan& fp32_plan_;
    WorkspaceLayout layout_;
    size_t input_, output_, kernel_, workspace_;
};

}  // namespace

PlanPointer plan_widened(const Team& team, const ConvolutionShape& shape, ConvolutionPass pass,
                         ConvolutionPlan& fp32_plan) {
    return std::make_unique<WidenedConvolution>(team, shape, pass, fp32_plan);
}

}  // namespace stoker
