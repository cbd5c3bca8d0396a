#include "engine/training_paths.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <optional>

#include "engine/device_weights.h"
#include "engine/freezing.h"
#include "engine/network.h"
#include "engine/optimizer.h"
#include "stoker/backend/fast_paths.h"
#include "stoker/base/error.h"
#include "stoker/base/random.h"
#include "stoker/model/weights.h"

namespace stoker {
namespace {

constexpr const char* kNames[TrainingPaths::kCount] = {
    "input-of-4",      "input-of-8",       "padded-filters", "slices",        "deltas-in-place",
    "fused-shortcuts", "one-accumulation", "second-stream",  "early-launches"};

/// How many times the error that rounding alone makes, and what share of the deltas, a path may be off.
constexpr double kRoundingErrors = 4, kFloor = 2e-3;

Network build(Backend& backend, const Model& model, DataType type, TrainingPaths paths) {
    return Network(backend, model,
                   {.program = training_program(model, type, lasting_freezing(model)), .paths = paths});
}

/// A deep network with random weights blows a rounding error up until nothing can be compared. With these
/// biases and scales each activation stays on its straight part, where errors do not grow.
Parameters tame_parameters(const Model& model) {
    Parameters parameters = initial_parameters(model, 1);
    for (const Layer& layer : model.layers) {
        if (layer.array(Role::scale) == nullptr) continue;
        for (const auto& [role, value] :
             {std::pair{Role::scale, 0.25F}, {Role::bias, 1.F}, {Role::rolling_variance, 1.F}}) {
            if (const ParameterArray* array = layer.array(role))
                std::fill_n(&parameters[array->offset], array->count, value);
        }
    }
    return parameters;
}

std::vector<uint8_t> noise_pixels(const Model& model) {
    Random random(1);
    std::vector<uint8_t> pixels(model.net.mini_batch * model.input_shape().count());
    for (uint8_t& value : pixels) value = static_cast<uint8_t>(random.bits());
    return pixels;
}

std::vector<Truth> random_truths(const Model& model) {
    Random random(2);
    std::vector<Truth> truths(static_cast<size_t>(model.net.mini_batch) * model.net.augment.max_boxes);
    for (Truth& truth : truths) {
        truth.box = {random.uniform(0.3F, 0.7F), random.uniform(0.3F, 0.7F), random.uniform(0.05F, 0.5F),
                     random.uniform(0.05F, 0.5F)};
    }
    return truths;
}

/// One made-up mini-batch on the device, and what the plain path makes of it.
class Testbed {
public:
    Testbed(Backend& backend, const Model& model, DataType type)
        : backend_(backend),
          model_(model),
          fixed_(fixed_parameters(model)),
          weights_(backend, model, type),
          deltas_(backend.allocate((model.trainable_count - fixed_) * sizeof(float))),
          pixels_(upload_constants(backend, noise_pixels(model))),
          truths_(upload_constants(backend, random_truths(model))),
          counts_(upload_constants(
              backend, std::vector<int32_t>(model.net.mini_batch, std::min(4, model.net.augment.max_boxes)))),
          step_(upload_constants(backend, std::vector{StepValues{.images_seen = INT32_MAX}})),
          figures_(backend.allocate(model.heads.size() * sizeof(HeadFigures))),
          loss_scale_(backend.allocate(sizeof(float))) {
        weights_.set(tame_parameters(model));
        weights_.bind(bindings_);
        bindings_.deltas = deltas_.data<float>();
        bindings_.step = step_.data<StepValues>();
        bindings_.truths = truths_.data<Truth>();
        bindings_.truth_counts = counts_.data<int32_t>();
        bindings_.figures = figures_.data<HeadFigures>();
        bindings_.loss_scale = loss_scale_.data<float>();

        const Network plain = build(backend, model, type, {});
        constants_ = upload_constants(backend, plain.program().constants);
        bindings_.constants = constants_.data<float>();
        make_room(plain);
        for (int exponent = 0; !is_finite_at(plain, std::ldexp(1.F, exponent)); exponent -= 4) {
            if (exponent <= -20) fail("the plain path overflows");
        }
        sizes_ = distances({});
        // Batch norm undoes a brighter input, and so all that changes is how each value is rounded.
        const float last_place = type == DataType::bf16  ? 0x1p-7F
                                 : type == DataType::f16 ? 0x1p-10F
                                                         : 0x1p-23F;
        noise_ = distances(deltas_of([&] { run(plain, 1 + 1.5F * last_place); }));
    }

    Contest hold(const Network& holder, const Network& challenger) {
        make_room(holder);
        make_room(challenger);
        std::vector<std::function<void()>> passes;
        for (const Network* network : {&holder, &challenger}) {
            passes.push_back(backend_.record([this, network] { run(*network, 1); }));
            passes.back()();
        }
        // A first run waits for the host and for timings, so its kernels hardly overlap. A replay is judged.
        const std::vector<double> errors = distances(deltas_of(passes.back()));
        for (size_t layer = 0; layer < errors.size(); ++layer) {
            if (errors[layer] <= kRoundingErrors * noise_[layer] + kFloor * sizes_[layer]) continue;
            return {
                .fault = fmt::format(
                    "the deltas of layer {} are off by {:.2g} of their size, and rounding explains {:.2g}",
                    layer, errors[layer] / sizes_[layer], noise_[layer] / sizes_[layer])};
        }
        const std::vector<double> seconds = backend_.fast_paths()->seconds(passes);
        return {.plain_seconds = seconds[0], .fast_seconds = seconds[1]};
    }

private:
    void make_room(const Network& network) {
        if (network.arena_bytes() <= arena_.bytes()) return;
        arena_ = {};
        arena_ = backend_.allocate(network.arena_bytes());
        bindings_.arena = arena_.data();
    }

    void run(const Network& network, float brightness) const {
        network.load_pixels(bindings_, pixels_.data(), brightness / 255);
        network.run(bindings_);
    }

    std::vector<float> deltas_of(const std::function<void()>& pass) {
        std::vector<float> deltas(model_.trainable_count - fixed_);
        backend_.zero(DeviceWeights::flat_tensor(deltas_.data(), DataType::f32, deltas.size()));
        pass();
        backend_.download_now(deltas.data(), deltas_.data(), deltas_.bytes());
        return deltas;
    }

    bool is_finite_at(const Network& plain, float loss_scale) {
        backend_.upload_now(loss_scale_.data(), &loss_scale, sizeof loss_scale);
        expected_ = deltas_of([&] { run(plain, 1); });
        return std::ranges::all_of(expected_, [](float delta) { return std::isfinite(delta); });
    }

    /// For each layer, from the plain path's deltas. Without `deltas`, from zero.
    std::vector<double> distances(const std::vector<float>& deltas) const {
        std::vector<double> result;
        for (const Layer& layer : model_.layers) {
            double squares = 0;
            for (const ParameterArray& array : layer.parameters) {
                if (!array.is_trained() || array.offset < fixed_) continue;
                const float* expected = &expected_[array.offset - fixed_];
                const float* found = deltas.empty() ? nullptr : &deltas[array.offset - fixed_];
                for (size_t i = 0; i < array.count; ++i) {
                    const double difference = expected[i] - (found != nullptr ? found[i] : 0);
                    squares += difference * difference;
                }
            }
            result.push_back(std::sqrt(squares));
        }
        return result;
    }

    Backend& backend_;
    const Model& model_;
    size_t fixed_;
    DeviceWeights weights_;
    Buffer deltas_, pixels_, truths_, counts_, step_, figures_, loss_scale_, constants_, arena_;
    Bindings bindings_;
    std::vector<float> expected_;
    std::vector<double> sizes_, noise_;
};

}  // namespace

TrainingPaths choose_training_paths(Backend& backend, const Model& model, DataType type) {
    TrainingPaths chosen;
    FastPaths* const judge = backend.fast_paths();
    if (judge == nullptr || backend.gpu_training() == nullptr ||
        fixed_parameters(model) == model.trainable_count)
        return chosen;
    Network holder = build(backend, model, type, chosen);
    std::optional<Testbed> testbed;
    for (int index = 0; index < TrainingPaths::kCount; ++index) {
        const auto path = static_cast<TrainingPath>(index);
        Network challenger = build(backend, model, type, chosen.with(path));
        const uint64_t hash = holder.hash();
        if (path != TrainingPath::early_launches && challenger.hash() == hash) continue;
        const bool wins =
            judge->takes(fmt::format("training-{},{},{:016x}", kNames[index], name_of(type), hash), [&] {
                if (!testbed) testbed.emplace(backend, model, type);
                return testbed->hold(holder, challenger);
            });
        if (!wins) continue;
        chosen = chosen.with(path);
        holder = std::move(challenger);
    }
    return chosen;
}

}  // namespace stoker
