#include "backend/cuda/inference_operations.h"

#include <algorithm>
#include <set>
#include <stdexcept>
#include <utility>
#include <vector>

namespace stoker::cuda {
namespace {

/// A smaller layer is over in microseconds, and would never earn back the seconds of compiling.
constexpr double kLeastProductsToCompile = 2e9;

double count_products(const ConvolutionShape& shape) {
    return static_cast<double>(shape.kernel_count()) * static_cast<double>(shape.output(nullptr).pixels());
}

bool lies_alike(const Tensor& a, const Tensor& b) {
    return a.type == b.type && a.count() == b.count() && a.stride == b.stride &&
           (reinterpret_cast<uintptr_t>(a.data) - reinterpret_cast<uintptr_t>(b.data)) % 16 == 0;
}

}  // namespace

class InferenceOperations::Plan final : public FusedConvolution {
public:
    Plan(InferenceOperations& owner, const ConvolutionShape& shape, Activation activation)
        : owner_(owner), weights_(shape), form_{shape, activation, {}, {}, {}} {}

    const FusedLayer* layer() const { return layer_; }

    size_t packed_bytes() const override { return weights_.bytes; }
    size_t workspace_bytes() const override { return layer_ != nullptr ? layer_->workspace_bytes() : 0; }

    void pack(const float* kernel, const float* bias, void* packed) const override {
        weights_.pack(owner_.context_.lane(), kernel, bias, packed);
    }

    void lay_out(const Tensor& x, const Tensor& addend, const Tensor& y) override {
        form_ = {form_.shape, form_.activation, x, addend, y};
        layer_ = &owner_.layers_.try_emplace(form_.name(), owner_.context_, form_).first->second;
    }

    void run(const Tensor& x, const void* packed, const Tensor& y, void* workspace) const override {
        run_and_add(x, packed, {}, y, workspace);
    }

    void run_and_add(const Tensor& x, const void* packed, const Tensor& addend, const Tensor& y,
                     void* workspace) const override {
        if (!lies_alike(x, form_.x) || !lies_alike(addend, form_.addend) || !lies_alike(y, form_.y))
            throw std::logic_error("a fused convolution was laid out for other tensors");
        layer_->run(
            {x, addend, y, static_cast<const std::byte*>(packed), static_cast<std::byte*>(workspace)});
    }

private:
    InferenceOperations& owner_;
    PackedWeights weights_;
    LayerForm form_;
    FusedLayer* layer_ = nullptr;
};

InferenceOperations::InferenceOperations(Backend& backend, const Gpu& gpu, Convolutions& convolutions,
                                         std::function<Lane()> lane, FastPathUse use)
    : context_{backend, convolutions, std::move(lane), gpu.capability >= 80, CompiledPlans(gpu)}, use_(use) {}

std::unique_ptr<FusedConvolution> InferenceOperations::fuse(const ConvolutionShape& shape,
                                                            Activation activation) {
    return std::make_unique<Plan>(*this, shape, activation);
}

void InferenceOperations::compile(std::span<const FusedConvolution* const> layers) {
    std::set<const FusedLayer*> seen;
    std::vector<CompiledPlans::Layer> worthy;
    for (const FusedConvolution* plan : layers) {
        const FusedLayer* layer = static_cast<const Plan*>(plan)->layer();
        const LayerForm& form = layer->form();
        // In FP32 the engines that cuDNN compiles all round to TF32.
        if (form.shape.type == DataType::f32 || !fits_one_graph(form) || !seen.insert(layer).second) continue;
        if (use_ == FastPathUse::on || count_products(form.shape) >= kLeastProductsToCompile)
            worthy.push_back({form, layer->workspace_bytes()});
    }
    std::ranges::stable_sort(worthy, std::greater(), [](const CompiledPlans::Layer& layer) {
        return count_products(layer.form.shape);
    });
    context_.lane();  // makes the device current
    context_.compiled.compile(context_.convolutions.handle(), worthy);
}

void InferenceOperations::find_candidates(const CandidateSearch& search) {
    cuda::find_candidates(context_.lane(), search);
}

}  // namespace stoker::cuda
