// Our own convolutions as plans for training.

#include "backend/cpu/bands.h"
#include "backend/cpu/channel_map.h"
#include "backend/cpu/convolutions.h"
#include "backend/cpu/convolver.h"

namespace stoker {
namespace {

class ConvolverPlan : public ConvolutionPlan {
public:
    ConvolverPlan(const ThreadPool& pool, const ConvolutionShape& shape, bool forward)
        : pool_(pool),
          shape_(shape),
          forward_(forward),
          convolver_(make_convolver(pool, shape, forward ? ConvolverUse::forward : ConvolverUse::backward)),
          widened_(layout_.take(widened_kernel_bytes(shape))),
          packed_(layout_.take(convolver_->packed_floats() * sizeof(float))),
          scratch_(layout_.take(convolver_->scratch_floats() * sizeof(float))),
          moments_(layout_.take(forward ? PieceMoments::floats_needed(convolver_->pieces(), shape.filters) *
                                              sizeof(float)
                                        : 0)) {}

    size_t workspace_bytes() const override { return layout_.bytes(); }
    bool normalizes_input() const override { return forward_; }
    bool gathers_statistics() const override { return forward_; }

    void run(const ConvolutionData& data) override {
        const Tensor input = shape_.input(data.input), output = shape_.output(data.output);
        Convolver::Job job{
            forward_ ? input : output,
            widen_kernel(pool_, shape_, data.kernel, WorkspaceLayout::at<float>(data, widened_)),
            forward_ ? output : input, WorkspaceLayout::at<float>(data, scratch_)};
        if (convolver_->packed_floats() > 0) {
            auto* packed = WorkspaceLayout::at<float>(data, packed_);
            convolver_->pack(job.kernel, packed);
            job.kernel = packed;
        }
        job.source_map = mapper_.prepare_input(data, shape_.channels);
        const PieceMoments moments(WorkspaceLayout::at<float>(data, moments_), convolver_->pieces(),
                                   shape_.filters);
        if (data.statistics != nullptr) job.moments = &moments;
        convolver_->run(job);
        if (data.statistics != nullptr) moments.finish(*data.statistics);
    }

private:
    const ThreadPool& pool_;
    ConvolutionShape shape_;
    bool forward_;
    std::unique_ptr<Convolver> convolver_;
    ChannelMapper mapper_;
    WorkspaceLayout layout_;
    size_t widened_, packed_, scratch_, moments_;
};

/// One of a FusedBackward's two deltas alone.
class PartialBackward : public ConvolutionPlan {
public:
    PartialBackward(const ConvolutionShape& shape, ConvolutionPass pass, std::unique_ptr<FusedBackward> whole)
        : shape_(shape), of_kernel_(pass == ConvolutionPass::backward_kernel), whole_(std::move(whole)) {}

    size_t workspace_bytes() const override { return whole_->workspace_bytes(); }
    bool normalizes_input() const override { return of_kernel_; }

    void run(const ConvolutionData& data) override {
        BackwardData part{.output_delta = shape_.output(data.output), .workspace = data.workspace};
        if (of_kernel_) {
            part.input = data.input;
            part.input_normalization = data.input_normalization;
            part.kernel_delta = static_cast<float*>(data.kernel);
        } else {
            part.kernel = data.kernel;
            part.input_delta = data.input;
        }
        whole_->run(part);
    }

private:
    ConvolutionShape shape_;
    bool of_kernel_;
    std::unique_ptr<FusedBackward> whole_;
};

}  // namespace

std::unique_ptr<Convolver> make_convolver(const ThreadPool& pool, const ConvolutionShape& shape,
                                          ConvolverUse use) {
    if (is_depthwise(shape)) return make_depthwise_convolver(pool, shape);
    const bool winograd = suits_winograd(pool, shape, true);
    return (winograd ? make_winograd_convolver : make_direct_convolver)(pool, shape, use);
}

PlanPointer plan_own(const ThreadPool& pool, const ConvolutionShape& shape, ConvolutionPass pass) {
    const bool forward = pass == ConvolutionPass::forward;
    if (is_depthwise(shape) && !forward)
        return std::make_unique<PartialBackward>(shape, pass, plan_depthwise_backward(pool, shape));
    if (pass != ConvolutionPass::backward_kernel)
        return std::make_unique<ConvolverPlan>(pool, shape, forward);
    if (suits_winograd(pool, shape, true)) return plan_winograd_kernel_delta(pool, shape);
    return (shape.type == DataType::f32 ? plan_direct_kernel_delta : plan_widened_kernel_delta)(pool, shape);
}

}  // namespace stoker
