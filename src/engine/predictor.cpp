#include "stoker/engine/predictor.h"

#include <algorithm>

#include "engine/device_weights.h"
#include "engine/gpu_passes.h"
#include "engine/network.h"
#include "engine/pass_contest.h"
#include "stoker/base/text.h"
#include "stoker/model/calibration.h"
#include "stoker/model/weights.h"

namespace stoker {
namespace {

bool has_gpu_passes(Backend& backend, const PredictorOptions& options) {
    return backend.gpu_inference() != nullptr && !options.keep_layers;
}

/// Beside a GPU's fast passes, it is the plain path that they must beat.
Network build_for_inference(Backend& backend, const Model& model, const PredictorOptions& options) {
    return {backend,
            model,
            {.program = ProgramOptions{.type = options.type, .images = options.batch},
             .keep_layers = options.keep_layers,
             .calibration = options.calibration.get(),
             .unfused = has_gpu_passes(backend, options)}};
}

std::unique_ptr<GpuPasses> plan_gpu_passes(Backend& backend, const Model& model,
                                           const PredictorOptions& options) {
    return has_gpu_passes(backend, options) ? std::make_unique<GpuPasses>(backend, model, options) : nullptr;
}

size_t shared_arena_bytes(const Network& network, const GpuPasses* gpu) {
    return std::max(network.arena_bytes(), gpu != nullptr ? gpu->network().arena_bytes() : 0);
}

size_t bytes_needed(const Network& network, const GpuPasses* gpu, const Model& model, DataType type) {
    return shared_arena_bytes(network, gpu) + network.packed_bytes() +
           DeviceWeights::bytes_needed(model, type) + (gpu != nullptr ? gpu->device_bytes() : 0);
}

PredictorOptions with_batch(Backend& backend, const Model& model, PredictorOptions options) {
    if (options.batch == 0) options.batch = Predictor::fitting_batch(backend, model, options);
    return options;
}

/// The host hands out more pages than it has, and would end the process once they are touched.
Network build_if_it_fits(Backend& backend, const Model& model, const PredictorOptions& options) {
    Network network = build_for_inference(backend, model, options);
    const size_t need = bytes_needed(network, nullptr, model, options.type), room = backend.free_memory();
    if (backend.info().is_host && need > room) {
        fail("{}: inference at {}x{} needs {} of memory, and {} are free. Lower width and height in [net].",
             model.file, model.net.width, model.net.height, format_bytes(need), format_bytes(room));
    }
    return network;
}

}  // namespace

struct Predictor::State {
    Backend& backend;
    Model model;
    std::shared_ptr<const Calibration> calibration;
    Network network;
    std::unique_ptr<GpuPasses> gpu;
    DeviceWeights weights;
    Buffer arena, packed;
    Bindings bindings{};
    std::vector<Buffer> head_values{};
    std::vector<HeadOutput> heads{};

    State(Backend& device, const Model& source, const PredictorOptions& options)
        : backend(device),
          model(source),
          calibration(options.calibration),
          network(build_if_it_fits(device, source, options)),
          gpu(plan_gpu_passes(device, model, options)),
          weights(device, source, options.type),
          arena(device.allocate(shared_arena_bytes(network, gpu.get()))),
          packed(device.allocate(network.packed_bytes())) {}

    Tensor layer_tensor(int layer) const {
        return network.locate(network.program().outputs[layer], bindings);
    }
};

Predictor::Predictor(Backend& backend, const Model& model, const PredictorOptions& options)
    : state_(std::make_unique<State>(backend, model, with_batch(backend, model, options))) {
    State& s = *state_;
    s.weights.bind(s.bindings);
    s.bindings.arena = s.arena.data();
    s.bindings.packed_weights = s.packed.data();
    if (s.gpu) {
        s.gpu->start(s.bindings);
        if (takes_gpu_passes(s.model, options.type, s.network, s.bindings, s.weights, *s.gpu)) return;
        s.gpu.reset();
    }
    for (size_t i = 0; i < s.model.heads.size(); ++i) {
        const int layer = s.model.heads[i];
        const float* values = s.layer_tensor(layer).pixel<float>(0);  // on the host, read where it lies
        if (!backend.info().is_host)
            values = s.head_values.emplace_back(backend.allocate_pinned(s.layer_tensor(layer).bytes()))
                         .data<float>();
        s.heads.push_back({&s.model.head(i), s.model.grid(i), values});
    }
}

Predictor::~Predictor() = default;

size_t Predictor::memory_needed(Backend& backend, const Model& model, const PredictorOptions& options) {
    return bytes_needed(build_for_inference(backend, model, options),
                        plan_gpu_passes(backend, model, options).get(), model, options.type);
}

int Predictor::fitting_batch(Backend& backend, const Model& model, PredictorOptions options,
                             std::optional<size_t> room) {
    // So many pixels fill any GPU. More would only take memory, on the host too.
    constexpr size_t kMostPixels = size_t{32} * 640 * 640;
    // The tiles of one picture seldom fill a larger one.
    constexpr int kMostTiles = 8;
    const DeviceInfo device = backend.info();
    int& batch = options.batch;
    batch = batch > 0 ? std::min(batch, device.evaluation_batch) : device.evaluation_batch;
    if (device.is_host) return batch;
    const size_t most_bytes = room.value_or(backend.free_memory() / 2);
    if (model.net.augment.tile) batch = std::min(batch, kMostTiles);
    const size_t pixels = static_cast<size_t>(model.net.width) * model.net.height;
    while (batch > 1 && (batch * pixels > kMostPixels || memory_needed(backend, model, options) > most_bytes))
        batch /= 2;
    return batch;
}

bool Predictor::takes_bytes() const {
    return state_->gpu && state_->gpu->takes_bytes();
}

GpuPasses* Predictor::gpu_passes() {
    return state_->gpu.get();
}

Buffer Predictor::allocate_pinned(size_t bytes) {
    return state_->backend.allocate_pinned(bytes);
}

const Model& Predictor::model() const {
    return state_->model;
}

int Predictor::batch() const {
    return state_->network.program().input.layout.images;
}

void Predictor::set_parameters(const Parameters& parameters) {
    State& s = *state_;
    if (s.backend.info().is_host && !s.calibration) {
        // Touching fresh memory is most of a program's start, so this saves a copy.
        std::ranges::copy(parameters, s.weights.masters());
        fold_in_place(s.model, {s.weights.masters(), parameters.size()});
        s.weights.refresh_working();
    } else {
        Parameters folded = fold_batch_norm(s.model, parameters);
        if (s.calibration) folded = apply_calibration(s.model, *s.calibration, std::move(folded));
        s.weights.set(folded);
    }
    s.gpu ? s.gpu->pack_weights() : s.network.pack_weights(s.bindings);
}

const std::vector<HeadOutput>& Predictor::predict(std::span<const float> images) {
    State& s = *state_;
    if (s.gpu) {
        s.gpu->submit(s.gpu->stage(images), static_cast<int>(images.size() / s.gpu->image_values()), {});
        return s.gpu->collect();
    }
    const Tensor input = s.network.locate(s.network.program().input, s.bindings);
    if (images.size() > input.count()) throw std::logic_error("more images than the predictor's batch");
    if (images.size() < input.count()) s.backend.zero(input);
    // A CPU's threads each copy the rows that they go on to read. A GPU has one part.
    const size_t parts = s.backend.host_threads();
    s.backend.run_on_host(parts, [&](size_t part) {
        const size_t begin = images.size() * part / parts, end = images.size() * (part + 1) / parts;
        s.backend.upload(input.pixel<float>(0) + begin, images.data() + begin, (end - begin) * sizeof(float),
                         Queue::compute);
    });
    s.network.run(s.bindings);
    for (size_t i = 0; i < s.head_values.size(); ++i) {
        s.backend.download(s.head_values[i].data(), s.layer_tensor(s.model.heads[i]).data,
                           s.head_values[i].bytes());
    }
    s.backend.finish();
    return s.heads;
}

std::vector<float> Predictor::layer_output(int layer) {
    const Tensor output = state_->layer_tensor(layer);
    std::vector<float> values(output.count());
    const Buffer dense = state_->backend.allocate(values.size() * sizeof(float));
    state_->backend.convert(output,
                            dense_tensor(dense.data(), DataType::f32, output.images, output.height,
                                         output.width, output.channels),
                            1, nullptr);
    state_->backend.download_now(values.data(), dense.data(), dense.bytes());
    return values;
}

}  // namespace stoker
