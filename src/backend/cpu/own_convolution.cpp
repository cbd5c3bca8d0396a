// Our own convolutions as plans for training.

#include "backend/cpu/channel_map.h"
#include "backend/cpu/convolutions.h"
#include "backend/cpu/convolver.h"

namespace stoker {
namespace {

class ConvolverPlan : public ConvolutionPlan {
public:
    ConvolverPlan(const ConvolutionShape& shape, bool forward, std::unique_ptr<Convolver> convolver)
        : shape_(shape),
          forward_(forward),
          convolver_(std::move(convolver)),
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
        Convolver::Job job{forward_ ? input : output, static_cast<const float*>(data.kernel),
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
    ConvolutionShape shape_;
    bool forward_;
    std::unique_ptr<Convolver> convolver_;
    ChannelMapper mapper_;
    WorkspaceLayout layout_;
    size_t packed_, scratch_, moments_;
};

}  // namespace

PlanPointer plan_own(const Team& team, const ConvolutionShape& shape, ConvolutionPass pass) {
    const bool winograd = suits_winograd(team, shape, true), forward = pass == ConvolutionPass::forward;
    if (pass == ConvolutionPass::backward_kernel)
        return (winograd ? plan_winograd_kernel_delta : plan_direct_kernel_delta)(team, shape);
    return std::make_unique<ConvolverPlan>(
        shape, forward,
        (winograd ? make_winograd_convolver : make_direct_convolver)(
            team, shape, forward ? ConvolverUse::forward : ConvolverUse::backward));
}

}  // namespace stoker
