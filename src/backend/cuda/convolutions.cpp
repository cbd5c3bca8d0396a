#include "backend/cuda/convolutions.h"

#include <algorithm>
#include <cctype>
#include <tuple>

#include "backend/cuda/engines.h"
#include "backend/cuda/status.h"
#include "backend/cuda/timing.h"
#include "stoker/backend/user_cache.h"
#include "stoker/base/error.h"

namespace stoker::cuda {
namespace {

constexpr size_t kEnginesTimed = 8;
constexpr int kTimingRounds = 2;
constexpr int kRunsPerTiming = 2;
/// An engine whose trial run takes this many times the best one's is timed no further.
constexpr float kHopeless = 3;
/// How much faster an engine must be to be worth results that vary from run to run.
constexpr float kUnrepeatableHandicap = 1.5F;

Path cache_file(const Gpu& gpu) {
    std::string name =
        fmt::format("plans-{}-{}sm-cudnn{}.txt", gpu.name, gpu.multiprocessors, cudnn_release());
    std::ranges::replace_if(
        name, [](unsigned char c) { return std::isalnum(c) == 0 && c != '.'; }, '-');
    return user_cache_file(name);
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
        engine_bytes_ = round_up(engine_bytes_, 256);
        if (shape.adds_input_delta) {
            added_to_ = shape.input(nullptr);
            added_to_.stride = std::max(shape.input_stride, shape.channels);
        } else if (pass == ConvolutionPass::backward_kernel && !shape.rounded_kernel_delta) {
            fresh_delta_ = dense_tensor(nullptr, shape.type, shape.filters, shape.size, shape.size,
                                        shape.channels / shape.groups);
        }
        keep_only(owner.cache_.winner(name_));
    }

    size_t workspace_bytes() const override {
        return engine_bytes_ + fresh_delta_.bytes() + added_to_.bytes();
    }

    void run(const ConvolutionData& data) override {
        owner_.streams_.use(Queue::compute);
        // cuDNN cannot add 16-bit products to FP32 sums, so the kernel's delta goes through the workspace.
        ConvolutionData addresses = data;
        const bool accumulates = fresh_delta_.count() > 0;
        if (accumulates) {
            fresh_delta_.data = static_cast<std::byte*>(data.workspace) + engine_bytes_;
            addresses.kernel = fresh_delta_.data;
        }
        const Descriptor operands = describe_operands(addresses);
        if (engines_.size() > 1) keep_only(owner_.cache_.winner(name_));  // a twin GPU may have timed it
        if (engines_.size() > 1)
            added_to_.count() > 0 ? choose_and_restore(operands, data) : choose(operands);
        check(queue(engines_.front(), operands), "running a convolution");
        if (accumulates) accumulate(owner_.lane_, fresh_delta_, static_cast<float*>(data.kernel));
    }

private:
    cudnnStatus_t queue(const Engine& engine, const Descriptor& operands) const {
        return execute(owner_.handle_.get(), engine, operands);
    }

    /// Does nothing if there is no engine of that name.
    void keep_only(const std::string& name) {
        const auto found = std::ranges::find(engines_, name, &Engine::name);
        if (found != engines_.end()) engines_ = {Engine(*found)};
    }

    /// Each trial run adds to the result, which waits in the workspace meanwhile.
    void choose_and_restore(const Descriptor& operands, const ConvolutionData& data) {
        Tensor result = added_to_, saved = added_to_;
        result.data = data.input;
        saved.data = static_cast<std::byte*>(data.workspace) + engine_bytes_;
        saved.stride = saved.channels;
        convert(owner_.lane_, result, saved, 1, nullptr);
        choose(operands);
        convert(owner_.lane_, saved, result, 1, nullptr);
    }

    /// Runs every engine, into the same result.
    void choose(const Descriptor& operands) {
        // The first run loads an engine's code. Some engines only show then that they cannot run.
        cudnnStatus_t status = CUDNN_STATUS_SUCCESS;
        std::vector<Engine> working;
        for (const Engine& engine : engines_) {
            status = queue(engine, operands);
            if (status == CUDNN_STATUS_SUCCESS) working.push_back(engine);
        }
        if (working.empty()) check(status, "running a convolution");

        const std::vector<double> trial = costs(working, operands, 1, 1);
        std::vector<Engine> finalists;
        for (size_t i = 0; i < working.size(); ++i) {
            if (trial[i] <= kHopeless * std::ranges::min(trial)) finalists.push_back(working[i]);
        }
        const std::vector<double> cost = costs(finalists, operands, kTimingRounds, kRunsPerTiming);
        const Engine& best = finalists[std::ranges::min_element(cost) - cost.begin()];
        keep_only(owner_.cache_.remember(name_, best.name));
        if (engines_.size() > 1) engines_ = {best};
    }

    /// Each engine's best time, with its handicap.
    std::vector<double> costs(const std::vector<Engine>& engines, const Descriptor& operands, size_t rounds,
                              int runs) const {
        if (engines.size() == 1) return {0};
        std::vector<std::function<void()>> works;
        works.reserve(engines.size());
        for (const Engine& engine : engines)
            works.emplace_back([&] { check(queue(engine, operands), "timing a convolution"); });
        std::vector<double> best = time_in_turns(owner_.streams_, owner_.lane_, works, rounds, runs);
        for (size_t i = 0; i < engines.size(); ++i)
            best[i] *= engines[i].repeatable ? 1 : kUnrepeatableHandicap;
        return best;
    }

    Convolutions& owner_;
    std::string name_;
    std::vector<Engine> engines_;
    size_t engine_bytes_ = 0;
    Tensor fresh_delta_, added_to_;
};

Convolutions::Convolutions(const Gpu& gpu, const Streams& streams, const Lane& lane)
    : streams_(streams), lane_(lane), handle_(create_handle()), cache_(cache_file(gpu)) {
    use_stream(lane.stream);
}

void Convolutions::use_stream(cudaStream_t stream) {
    lane_.stream = stream;
    check(cudnn().set_stream(handle_.get(), stream), "choosing a stream");
}

void Convolutions::run_on(cudaStream_t stream, ConvolutionPlan& plan, const ConvolutionData& data) {
    use_stream(stream);
    try {
        plan.run(data);
    } catch (...) {
        use_stream(streams_.use(Queue::compute));
        throw;
    }
    use_stream(streams_.use(Queue::compute));
}

Convolutions::~Convolutions() {
    if (streams_.is_abandoned()) std::ignore = handle_.release();  // destroying it waits for the device
}

std::unique_ptr<ConvolutionPlan> Convolutions::plan(const ConvolutionShape& shape, ConvolutionPass pass) {
    streams_.use(Queue::compute);
    return std::make_unique<Plan>(*this, shape, pass);
}

}  // namespace stoker::cuda
