#include "backend/cuda/convolutions.h"

#include <algorithm>
#include <cctype>

#include "backend/cuda/engines.h"
#include "backend/cuda/status.h"
#include "stoker/backend/user_cache.h"
#include "stoker/base/error.h"

namespace stoker::cuda {
namespace {

constexpr size_t kEnginesTimed = 8;
constexpr int kTimingRounds = 2;
constexpr int kRunsPerTiming = 2;

Path cache_file(const Gpu& gpu) {
    std::string name =
        fmt::format("plans-{}-{}sm-cudnn{}.txt", gpu.name, gpu.multiprocessors, cudnn_release());
    std::ranges::replace_if(
        name, [](unsigned char c) { return std::isalnum(c) == 0 && c != '.'; }, '-');
    return user_cache_file(name);
}

cudnnHandle_t create_handle() {
    cudnnHandle_t handle = nullptr;
    check(cudnn().create(&handle), "starting");
    return handle;
}

}  // namespace

class Convolutions::Plan final : public ConvolutionPlan {
public:
    Plan(Convolutions& owner, const ConvolutionShape& shape, ConvolutionPass pass)
        : owner_(owner),
          name_(name_of(shape, pass)),
          engines_(find_engines(owner.handle_.get(), shape, pass, kEnginesTimed)) {
        if (engines_.empty()) {
            fail("cuDNN {} cannot run the convolution {}. Try more subdivisions, or another -precision.",
                 cudnn_release(), name_);
        }
        // The need does not depend on the winner, so a resumed run divides its batch as the first one did.
        for (const Engine& engine : engines_) engine_bytes_ = std::max(engine_bytes_, engine.workspace_bytes);
        if (pass == ConvolutionPass::backward_kernel) {
            engine_bytes_ = round_up(engine_bytes_, 256);
            fresh_delta_ = dense_tensor(nullptr, shape.type, shape.filters, shape.size, shape.size,
                                        shape.channels / shape.groups);
        }
        const auto known = std::ranges::find(engines_, owner.cache_.winner(name_), &Engine::name);
        if (known != engines_.end()) keep_only(*known);
    }

    size_t workspace_bytes() const override { return engine_bytes_ + fresh_delta_.bytes(); }

    void run(const ConvolutionData& data) override {
        owner_.streams_.use(Queue::compute);
        // cuDNN cannot add 16-bit products to FP32 sums, so the kernel's delta goes through the workspace.
        ConvolutionData operands = data;
        const bool accumulates = fresh_delta_.count() > 0;
        if (accumulates) {
            fresh_delta_.data = static_cast<std::byte*>(data.workspace) + engine_bytes_;
            operands.kernel = fresh_delta_.data;
        }
        if (engines_.size() > 1) choose(operands);
        check(queue(engines_.front(), operands), "running a convolution");
        if (accumulates) accumulate(owner_.lane_, fresh_delta_, static_cast<float*>(data.kernel));
    }

private:
    cudnnStatus_t queue(const Engine& engine, const ConvolutionData& operands) const {
        return execute(owner_.handle_.get(), engine, operands);
    }

    void keep_only(const Engine& engine) { engines_ = {Engine(engine)}; }

    /// Every engine overwrites the same result, so running them all does no harm.
    void choose(const ConvolutionData& operands) {
        // The first run loads an engine's code. Some engines only show then that they cannot run.
        cudnnStatus_t status = CUDNN_STATUS_SUCCESS;
        std::vector<Engine> working;
        for (const Engine& engine : engines_) {
            status = queue(engine, operands);
            if (status == CUDNN_STATUS_SUCCESS) working.push_back(engine);
        }
        if (working.empty()) check(status, "running a convolution");
        cudaGetLastError();

        const std::vector<float> times = time(working, operands);
        keep_only(working[std::ranges::min_element(times) - times.begin()]);
        owner_.cache_.remember(name_, engines_.front().name);
    }

    /// The engines take turns, so that a clock that is still rising favours none.
    std::vector<float> time(const std::vector<Engine>& engines, const ConvolutionData& operands) const {
        std::vector<OwnedEvent> marks;
        const auto mark = [&] {
            marks.push_back(create_event(cudaEventDefault));
            check(cudaEventRecord(marks.back().get(), owner_.lane_.stream), "timing a convolution");
        };
        mark();
        for (size_t turn = 0; turn < kTimingRounds * engines.size(); ++turn) {
            for (int run = 0; run < kRunsPerTiming; ++run)
                check(queue(engines[turn % engines.size()], operands), "timing a convolution");
            mark();
        }
        check(cudaEventSynchronize(marks.back().get()), "timing a convolution");

        std::vector<float> best(engines.size(), INFINITY);
        for (size_t turn = 0; turn + 1 < marks.size(); ++turn) {
            float milliseconds = 0;
            check(cudaEventElapsedTime(&milliseconds, marks[turn].get(), marks[turn + 1].get()),
                  "timing a convolution");
            best[turn % engines.size()] = std::min(best[turn % engines.size()], milliseconds);
        }
        return best;
    }

    Convolutions& owner_;
    std::string name_;
    std::vector<Engine> engines_;
    size_t engine_bytes_ = 0;
    Tensor fresh_delta_;
};

Convolutions::Convolutions(const Gpu& gpu, const Streams& streams, const Lane& lane)
    : streams_(streams), lane_(lane), handle_(create_handle(), cudnn().destroy), cache_(cache_file(gpu)) {
    check(cudnn().set_stream(handle_.get(), lane.stream), "starting");
}

std::unique_ptr<ConvolutionPlan> Convolutions::plan(const ConvolutionShape& shape, ConvolutionPass pass) {
    streams_.use(Queue::compute);
    return std::make_unique<Plan>(*this, shape, pass);
}

}  // namespace stoker::cuda
