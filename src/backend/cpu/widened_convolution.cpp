#include "backend/cpu/convolutions.h"

namespace stoker {
namespace {

ConvolutionShape widened(ConvolutionShape shape) {
    shape.type = DataType::f32;
    return shape;
}

class WidenedKernelDelta : public ConvolutionPlan {
public:
    WidenedKernelDelta(const ThreadPool& pool, const ConvolutionShape& shape)
        : pool_(pool),
          shape_(shape),
          fp32_plan_(plan_direct_kernel_delta(pool, widened(shape))),
          input_(layout_.take(shape.input(nullptr).count() * sizeof(float))),
          output_(layout_.take(shape.output(nullptr).count() * sizeof(float))),
          workspace_(layout_.take(fp32_plan_->workspace_bytes())) {}

    size_t workspace_bytes() const override { return layout_.bytes(); }

    void run(const ConvolutionData& data) override {
        const ConvolutionData wide{WorkspaceLayout::at(data, input_), data.kernel,
                                   WorkspaceLayout::at(data, output_), WorkspaceLayout::at(data, workspace_)};
        convert_tensor(pool_, shape_.input(data.input), 1, widened(shape_).input(wide.input));
        convert_tensor(pool_, shape_.output(data.output), 1, widened(shape_).output(wide.output));
        fp32_plan_->run(wide);
    }

private:
    const ThreadPool& pool_;
    ConvolutionShape shape_;
    PlanPointer fp32_plan_;
    WorkspaceLayout layout_;
    size_t input_, output_, workspace_;
};

}  // namespace

const float* widen_kernel(const ThreadPool& pool, const ConvolutionShape& s, void* kernel, float* room) {
    if (s.type == DataType::f32) return static_cast<const float*>(kernel);
    const int depth = s.channels / s.groups;
    convert_tensor(pool, dense_tensor(kernel, s.type, s.filters, s.size, s.size, depth), 1,
                   dense_tensor(room, DataType::f32, s.filters, s.size, s.size, depth));
    return room;
}

size_t widened_kernel_bytes(const ConvolutionShape& s) {
    return s.type == DataType::f32 ? 0 : s.kernel_count() * sizeof(float);
}

PlanPointer plan_widened_kernel_delta(const ThreadPool& pool, const ConvolutionShape& shape) {
    return std::make_unique<WidenedKernelDelta>(pool, shape);
}

}  // namespace stoker
