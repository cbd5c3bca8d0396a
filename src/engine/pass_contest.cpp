#include "engine/pass_contest.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <optional>
#include <tuple>
#include <utility>

#include "stoker/backend/agreement.h"
#include "stoker/backend/fast_paths.h"
#include "stoker/base/bytes.h"
#include "stoker/engine/made_up_inference.h"

namespace stoker {
namespace {

/// The two paths round at other places, in each of perhaps a hundred layers.
double tolerance_of(DataType type) {
    return type == DataType::f32 ? 1e-3 : type == DataType::f16 ? 3e-2 : 0.15;
}

bool is_close(float a, float b) {
    return std::abs(a - b) <= 1e-3F * std::max(std::abs(a), std::abs(b)) + 1e-6F;
}

bool is_close(const Candidate& a, const Candidate& b) {
    return is_close(a.score, b.score) && is_close(1 + a.box.x, 1 + b.box.x) &&
           is_close(1 + a.box.y, 1 + b.box.y) && is_close(1 + a.box.w, 1 + b.box.w) &&
           is_close(1 + a.box.h, 1 + b.box.h);
}

/// Whether the device has found what the host finds in the same values, but for scores at the threshold.
bool has_host_candidates(const HeadOutput& output, int image) {
    std::vector<Candidate> expected, found;
    output.head->decode(output.grid, output.image(image), output.least_score, expected);
    output.decode(image, output.least_score, found);
    const auto order = [](const Candidate& claim) { return std::tuple(claim.place, claim.class_id); };
    const auto are_among = [&](const std::vector<Candidate>& claims, const std::vector<Candidate>& others) {
        return std::ranges::all_of(claims, [&](const Candidate& claim) {
            const auto other = std::ranges::lower_bound(others, order(claim), {}, order);
            return other != others.end() && order(*other) == order(claim)
                       ? is_close(claim, *other)
                       : is_close(claim.score, output.least_score);
        });
    };
    return std::ranges::is_sorted(found, {}, order) && are_among(expected, found) &&
           are_among(found, expected);
}

class PassContest {
public:
    PassContest(const Model& model, DataType type, const Network& plain, const Bindings& bindings,
                GpuPasses& fast)
        : backend_(*bindings.backend),
          type_(type),
          plain_(plain),
          bindings_(bindings),
          fast_(fast),
          input_(plain.locate(plain.program().input, bindings)),
          floats_(backend_.allocate_pinned(input_.bytes())) {
        for (const int layer : model.heads) {
            heads_.push_back(plain.locate(plain.program().outputs[layer], bindings));
            values_.push_back(backend_.allocate_pinned(heads_.back().bytes()));
        }
    }

    Contest graph_against_plain() {
        if (std::string fault = check(); !fault.empty()) return {.fault = std::move(fault)};
        return time([&] { run_plainly(); }, [&] { fast_.rehearse(pixels_, {threshold_, false}); });
    }

    Contest early_against_late() {
        if (pixels_ == nullptr) check();
        const std::function<void()> late = fast_.graph();
        fast_.record(true);
        if (std::string fault = check(); !fault.empty()) return {.fault = std::move(fault)};
        return time(late, fast_.graph());
    }

private:
    /// The first run chooses each layer's way and records the graph. The one that is judged is a replay, and
    /// on other pixels.
    std::string check() {
        const int batch = input_.images;
        fast_.submit(draw_noise(1), batch, {});
        threshold_ = threshold_for_few(fast_.collect());
        pixels_ = draw_noise(2);
        run_plainly();
        fast_.submit(pixels_, batch, {threshold_, true});
        const std::vector<HeadOutput>& outputs = fast_.collect();
        for (size_t head = 0; head < outputs.size(); ++head) {
            const size_t count = outputs[head].image_size();
            for (const int image : {0, batch - 1}) {
                std::string fault = disagreement({values_[head].data<float>() + image * count, count},
                                                 {outputs[head].image(image), count}, tolerance_of(type_));
                if (fault.empty() && !has_host_candidates(outputs[head], image))
                    fault = "it found other candidates than the host";
                if (!fault.empty()) return fmt::format("in head {} {}", head, fault);
            }
        }
        return {};
    }

    Contest time(const std::function<void()>& holder, const std::function<void()>& challenger) {
        const std::vector<double> seconds = backend_.fast_paths()->seconds({holder, challenger});
        return {.plain_seconds = seconds[0], .fast_seconds = seconds[1]};
    }

    /// Returns the same pixels as the fast path takes them.
    const void* draw_noise(uint64_t seed) {
        const std::span values(floats_.data<float>(), input_.count());
        Random random(seed);
        for (float& value : values) value = static_cast<float>(random.bits() & 0xff) / 255;
        return fast_.takes_bytes() ? fast_.stage(values) : values.data();
    }

    void run_plainly() {
        backend_.upload(input_.data, floats_.data(), input_.bytes(), Queue::compute);
        plain_.run(bindings_);
        for (size_t i = 0; i < heads_.size(); ++i)
            backend_.download(values_[i].data(), heads_[i].data, heads_[i].bytes());
    }

    Backend& backend_;
    DataType type_;
    const Network& plain_;
    const Bindings& bindings_;
    GpuPasses& fast_;
    Tensor input_;
    Buffer floats_;
    std::vector<Tensor> heads_;
    std::vector<Buffer> values_;
    const void* pixels_ = nullptr;
    float threshold_ = 0;
};

/// The steps do not show the kinds of head, which the device decodes.
uint64_t hash_of(const Model& model, const Network& network) {
    uint64_t hash = network.hash();
    for (const int layer : model.heads) hash = hash_bytes(model.layers[layer].name, hash);
    return hash;
}

}  // namespace

bool takes_gpu_passes(const Model& model, DataType type, const Network& plain, const Bindings& bindings,
                      DeviceWeights& weights, GpuPasses& fast) {
    const std::string subject =
        fmt::format("{},batch={},from={},{:016x}", name_of(type), plain.program().input.layout.images,
                    fast.takes_bytes() ? "bytes" : "floats", hash_of(model, plain));
    std::optional<PassContest> contest;
    const auto takes = [&](const char* path, Contest (PassContest::*hold)()) {
        return bindings.backend->fast_paths()->takes(fmt::format("{},{}", path, subject), [&] {
            if (!contest) {
                weights.set(fold_batch_norm(model, steady_parameters(model)));
                fast.pack_weights();
                contest.emplace(model, type, plain, bindings, fast);
            }
            return (*contest.*hold)();
        });
    };
    if (!takes("inference-graph", &PassContest::graph_against_plain)) return false;
    fast.record(takes("inference-early-launches", &PassContest::early_against_late));
    return true;
}

}  // namespace stoker
