#include "stoker/engine/replica.h"

#include <algorithm>
#include <map>

#include "engine/freezing.h"
#include "engine/frozen_weights.h"
#include "engine/network.h"
#include "engine/optimizer.h"
#include "stoker/base/random.h"

namespace stoker {
namespace {

Model at_largest_size(const Model& model, const ReplicaOptions& options) {
    return options.largest_width == 0 ? model : model.resized(options.largest_width, options.largest_height);
}

/// A pass over a large output is nothing beside a CPU's convolutions, and frees much memory.
size_t recompute_from(const Backend& backend) {
    return backend.info().is_host ? 300'000 : SIZE_MAX;
}

Network build_for_training(Backend& backend, const Model& model, const ReplicaOptions& options,
                           const Freezing& freezing, TrainingPaths paths) {
    ProgramOptions program = training_program(model, options.type, freezing);
    program.rolling_rate = options.rolling_rate;
    return Network(backend, model,
                   {.program = program,
                    .recompute_from = recompute_from(backend),
                    .folded_layers = freezing.folded,
                    .paths = paths});
}

/// Whichever paths win, so that a resumed run divides its batch as the first one did.
size_t largest_arena(Backend& backend, const Model& model, DataType type) {
    const auto bytes = [&](TrainingPaths paths) {
        return build_for_training(backend, model, {type}, lasting_freezing(model), paths).arena_bytes();
    };
    return std::max(bytes({}), backend.fast_paths() != nullptr ? bytes(TrainingPaths::all()) : 0);
}

/// A pass's values for all layers, and those for the backbone.
struct PassValues {
    StepValues all, backbone;

    explicit PassValues(const StepValues& values) : all(values), backbone(values) {
        // A warm average starts by replacing the rolling statistics, and a backbone's are worth keeping.
        constexpr float kMostForPretrained = 0.1F;
        backbone.rolling_rate = std::min(values.rolling_rate, kMostForPretrained);
    }
};

/// What one forward pass takes from the host, as byte offsets. The first `label_bytes` are copied to where
/// the recorded pass reads them; the pixels are converted.
struct PassLayout {
    size_t truths, counts, label_bytes, pixels, bytes;

    explicit PassLayout(const Model& largest)
        : truths(kBlockAlignment),
          counts(truths + sizeof(Truth) * largest.net.mini_batch * largest.net.augment.max_boxes),
          label_bytes(counts + sizeof(int32_t) * largest.net.mini_batch),
          pixels(round_up(label_bytes, kBlockAlignment)),
          bytes(pixels + round_up(largest.net.mini_batch * largest.input_shape().count(), kBlockAlignment)) {}
};
static_assert(sizeof(PassValues) <= kBlockAlignment, "the step's values come first");

/// The memory and events of one step in flight.
struct StepSlot {
    Buffer staging;                   ///< On the device: a PassLayout for each subdivision.
    Buffer values, figures, outcome;  ///< Pinned.
    std::unique_ptr<Event> uploaded, done;
};

}  // namespace

class Replica::State {
public:
    State(Backend& backend, const Model& model, const Parameters& parameters, const ReplicaOptions& options)
        : backend_(backend),
          model_(model),
          options_(options),
          // A profile waits for each step, which would hide what some paths gain.
          paths_(options.profile != nullptr ? TrainingPaths()
                                            : choose_training_paths(backend, model, options.type)),
          layout_(at_largest_size(model, options)),
          labels_(backend.allocate(layout_.label_bytes)),
          figures_(backend.allocate(model.heads.size() * sizeof(HeadFigures))),
          weights_(backend, model, options.type),
          optimizer_(backend, model, weights_, options.type, &labels_.data<PassValues>()->all),
          frozen_(backend, model_),
          snapshot_(backend.allocate_pinned(model.parameter_count * sizeof(float))),
          snapshot_done_(backend.create_event()),
          update_(backend.record([this] { optimizer_.queue_update(); })) {
        weights_.set(parameters);
        weights_.bind(bindings_);
        bindings_.deltas = optimizer_.deltas();
        bindings_.step = &labels_.data<PassValues>()->all;
        bindings_.backbone_step = &labels_.data<PassValues>()->backbone;
        bindings_.truths = reinterpret_cast<const Truth*>(labels_.data() + layout_.truths);
        bindings_.truth_counts = reinterpret_cast<const int32_t*>(labels_.data() + layout_.counts);
        bindings_.figures = figures_.data<HeadFigures>();
        bindings_.loss_scale = &optimizer_.outcome()->loss_scale.scale;

        const size_t passes = model.net.subdivisions;
        for (int i = 0; i <= backend.info().steps_ahead; ++i) {
            slots_.push_back({backend.allocate(passes * layout_.bytes),
                              backend.allocate_pinned(passes * sizeof(PassValues)),
                              backend.allocate_pinned(passes * figures_.bytes()),
                              backend.allocate_pinned(sizeof(UpdateOutcome)), backend.create_event(),
                              backend.create_event()});
        }
        const Model largest = at_largest_size(model, options);
        pass_for(largest.net.width, largest.net.height, lasting_freezing(model));
    }

    void submit(const StepInput& input) {
        if (in_flight() == static_cast<int>(slots_.size()))
            throw std::logic_error("a step must be collected first");
        const Pass& pass = pass_for(input.width, input.height, freezing_in(model_, input.values));
        frozen_.prepare(pass.network, bindings_);
        optimizer_.hold_late_segments(input.values.backbone_frozen);
        StepSlot& slot = slots_[submitted_++ % slots_.size()];
        upload(input, slot);

        const Tensor network_input = pass.network.locate(pass.network.program().input, bindings_);
        Tensor pixels = network_input;
        pixels.type = DataType::u8;
        StepProfile* profile = options_.profile;
        for (int i = 0; i < model_.net.subdivisions; ++i) {
            std::byte* staged = slot.staging.data() + i * layout_.bytes;
            pixels.data = staged + layout_.pixels;
            if (input.pixels_on_device) pixels.data = const_cast<uint8_t*>(input.pixels) + i * pixels.bytes();
            if (profile != nullptr) profile->start();
            backend_.copy(labels_.data(), staged, layout_.label_bytes);
            pass.network.load_pixels(bindings_, pixels.data);
            if (profile != nullptr)
                profile->add({.work = Work::input},
                             {.bytes = static_cast<double>(pixels.bytes() + network_input.bytes())});
            pass.run();
            backend_.download(slot.figures.data() + i * figures_.bytes(), figures_.data(), figures_.bytes());
        }
        update_();
        if (profile != nullptr) {
            // The weights and all that the optimizer holds are read and written.
            const size_t bytes =
                DeviceWeights::bytes_needed(model_, options_.type) + Optimizer::bytes_needed(model_);
            profile->add({.work = Work::update}, {.bytes = 2 * static_cast<double>(bytes)});
            profile->end_step();
        }

        has_average_ = input.values.average != AverageAction::none;
        backend_.download(slot.outcome.data(), optimizer_.outcome(), sizeof(UpdateOutcome));
        slot.done->record(Queue::compute);
    }

    StepResult collect() {
        if (in_flight() == 0) throw std::logic_error("no step is in flight");
        StepSlot& slot = slots_[collected_++ % slots_.size()];
        slot.done->wait();

        const size_t heads = model_.heads.size();
        const UpdateOutcome& outcome = *slot.outcome.data<UpdateOutcome>();
        StepResult result{.values = slot.values.data<PassValues>()->all,
                          .heads = std::vector<HeadFigures>(heads),
                          .loss_scale = outcome.loss_scale,
                          .gradient_norm = outcome.gradient_norm};
        for (size_t i = 0; i < heads * model_.net.subdivisions; ++i) {
            const HeadFigures& figures = slot.figures.data<HeadFigures>()[i];
            result.parts.add(model_.head(i % heads).report(figures),
                             1 / static_cast<float>(heads * model_.net.batch()));
            result.heads[i % heads].add(figures);
        }
        result.loss = result.parts.total();
        return result;
    }

    int in_flight() const { return static_cast<int>(submitted_ - collected_); }
    float* parameters() const { return weights_.masters(); }

    void parameters_changed() {
        weights_.refresh_working();
        // An average moves frozen layers in their last place at most. That is not worth stopping a GPU for.
        if (backend_.info().is_host) frozen_.parameters_changed();
    }

    void queue_snapshot() {
        backend_.download(snapshot_.data(), weights_.masters(), snapshot_.bytes());
        optimizer_.queue_download(has_average_);
        snapshot_done_->record(Queue::compute);
    }

    Snapshot take_snapshot() {
        snapshot_done_->wait();
        const float* values = snapshot_.data<float>();
        return {Parameters(values, values + model_.parameter_count), optimizer_.downloaded(values)};
    }

    void restore(const Parameters& parameters, const OptimizerState& optimizer) {
        weights_.set(parameters);
        frozen_.parameters_changed();
        optimizer_.set(optimizer);
        has_average_ = !optimizer.averages.empty();
    }

private:
    /// Forward, loss and backward for one mini-batch at one size.
    struct Pass {
        Network network;
        std::function<void()> run;
    };

    const Pass& pass_for(int width, int height, const Freezing& freezing) {
        const auto key = std::tuple(width, height, freezing);
        if (!passes_.contains(key)) {
            const Model resized = model_.resized(width, height);
            if (PassLayout(resized).bytes > layout_.bytes)
                throw std::logic_error("an input larger than the largest");
            passes_.emplace(key, Pass{build_for_training(backend_, resized, options_, freezing, paths_)});
        }
        Pass& pass = passes_.at(key);
        // They are the same at every size.
        if (const std::vector<float>& constants = pass.network.program().constants;
            !constants.empty() && constants_.bytes() == 0) {
            constants_ = upload_constants(backend_, constants);
            bindings_.constants = constants_.data<float>();
        }
        if (pass.network.arena_bytes() > arena_.bytes()) replace_arena(pass.network.arena_bytes());
        if (pass.network.packed_bytes() > frozen_.bytes()) {
            drop_recordings();
            frozen_.reallocate(pass.network.packed_bytes(), bindings_);
        }
        if (!pass.run) {
            pass.run = [this, &pass] { pass.network.run(bindings_, options_.profile); };
            if (options_.profile == nullptr) pass.run = backend_.record(pass.run);  // a recording cannot wait
        }
        return pass;
    }

    /// They hold addresses.
    void drop_recordings() {
        backend_.finish();
        for (auto& [key, pass] : passes_) pass.run = nullptr;
    }

    /// After the start this happens only if a library wants more workspace for a smaller size.
    void replace_arena(size_t bytes) {
        drop_recordings();
        arena_ = {};
        arena_ = backend_.allocate(bytes);
        bindings_.arena = arena_.data();
    }

    // The slot is free on both sides, as its previous step has been collected.
    void upload(const StepInput& input, StepSlot& slot) {
        const size_t images = model_.net.mini_batch;
        const size_t truths = images * model_.net.augment.max_boxes;
        const size_t pixel_bytes = images * input.width * input.height * model_.net.channels;
        for (size_t i = 0; i < static_cast<size_t>(model_.net.subdivisions); ++i) {
            StepValues values = input.values;
            values.dropout_key = mix_bits(input.values.dropout_key + i);
            values.images_seen = (input.values.iteration - int64_t{1}) * model_.net.batch() +
                                 static_cast<int64_t>((i + 1) * images);
            PassValues* pinned = slot.values.data<PassValues>() + i;
            *pinned = PassValues(values);
            std::byte* staged = slot.staging.data() + i * layout_.bytes;
            backend_.upload(staged, pinned, sizeof(PassValues), Queue::transfer);
            backend_.upload(staged + layout_.truths, input.truths + i * truths, truths * sizeof(Truth),
                            Queue::transfer);
            backend_.upload(staged + layout_.counts, input.truth_counts + i * images,
                            images * sizeof(int32_t), Queue::transfer);
            if (input.pixels_on_device) continue;
            backend_.upload(staged + layout_.pixels, input.pixels + i * pixel_bytes, pixel_bytes,
                            Queue::transfer);
        }
        slot.uploaded->record(Queue::transfer);
        slot.uploaded->hold_back(Queue::compute);
    }

    Backend& backend_;
    Model model_;
    ReplicaOptions options_;
    TrainingPaths paths_;
    PassLayout layout_;
    Buffer labels_, figures_, constants_;
    DeviceWeights weights_;
    Optimizer optimizer_;
    FrozenWeights frozen_;
    Buffer snapshot_, arena_;
    std::unique_ptr<Event> snapshot_done_;
    Bindings bindings_;
    std::vector<StepSlot> slots_;
    std::function<void()> update_;
    std::map<std::tuple<int, int, Freezing>, Pass> passes_;
    size_t submitted_ = 0, collected_ = 0;
    bool has_average_ = false;
};

Replica::Replica(Backend& backend, const Model& model, const Parameters& parameters,
                 const ReplicaOptions& options)
    : state_(std::make_unique<State>(backend, model, parameters, options)) {}

Replica::~Replica() = default;

size_t Replica::memory_needed(Backend& backend, const Model& model, const ReplicaOptions& options) {
    const Model largest = at_largest_size(model, options);
    const size_t staging =
        PassLayout(largest).bytes * model.net.subdivisions * (backend.info().steps_ahead + 1);
    const Freezing most = freezing_in(model, {.backbone_frozen = model.net.fine_tune.frozen_start > 0});
    const size_t packed =
        most.folded == 0 ? 0 : build_for_training(backend, largest, {options.type}, most, {}).packed_bytes();
    return largest_arena(backend, largest, options.type) + packed + staging +
           DeviceWeights::bytes_needed(model, options.type) + Optimizer::bytes_needed(model);
}

size_t Replica::arena_needed(Backend& backend, const Model& model, DataType type) {
    return largest_arena(backend, model, type);
}

std::string Replica::describe_program(Backend& backend, const Model& model, DataType type) {
    const TrainingPaths paths = choose_training_paths(backend, model, type);
    return format_program(
        build_for_training(backend, model, {type}, lasting_freezing(model), paths).program());
}

void Replica::submit(const StepInput& input) {
    state_->submit(input);
}

StepResult Replica::collect() {
    return state_->collect();
}

int Replica::in_flight() const {
    return state_->in_flight();
}

float* Replica::parameters() const {
    return state_->parameters();
}

void Replica::parameters_changed() {
    state_->parameters_changed();
}

void Replica::queue_snapshot() {
    state_->queue_snapshot();
}

Snapshot Replica::take_snapshot() {
    return state_->take_snapshot();
}

void Replica::restore(const Parameters& parameters, const OptimizerState& optimizer) {
    state_->restore(parameters, optimizer);
}

}  // namespace stoker
