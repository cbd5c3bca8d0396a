#pragma once

#include "engine/bindings.h"
#include "engine/memory_plan.h"
#include "engine/passes/chain_layers.h"
#include "engine/passes/passes.h"
#include "engine/training_paths.h"
#include "stoker/engine/profile.h"

namespace stoker {

struct Calibration;

struct NetworkOptions {
    ProgramOptions program;
    /// Keeps each layer's output, where there is one, until the end.
    bool keep_layers = false;
    size_t recompute_from = SIZE_MAX;          ///< For recompute_inputs().
    int folded_layers = 0;                     ///< For fuse_frozen().
    const Calibration* calibration = nullptr;  ///< For quantize().
    TrainingPaths paths;
    bool unfused = false;     ///< For inference: the layers keep their plain steps.
    bool from_bytes = false;  ///< For take_bytes().
};

/// A model's program after the passes for one back end, with a place in the arena for each value. A value
/// lives from the first step that names it to the last, and values that never live together share memory.
class Network {
public:
    Network(Backend& backend, const Model& model, const NetworkOptions& options);

    const Program& program() const { return program_; }
    /// Tells networks apart by their steps and the sizes of their values.
    uint64_t hash() const;
    size_t arena_bytes() const { return arena_bytes_; }
    size_t packed_bytes() const;
    std::vector<const FusedConvolution*> fused_convolutions() const;
    /// For GpuTraining::launch_early(), in the runs that follow.
    void launch_early(bool early) { launches_early_ = early; }

    Tensor locate(const Value& value, const Bindings& bindings) const;
    /// Whenever the weights have changed. Those of `bindings` must have been through fold_batch_norm().
    void pack_weights(const Bindings& bindings) const;
    /// For training: fills the input from 8-bit pixels on the device.
    void load_pixels(const Bindings& bindings, const void* pixels, float factor = 1.F / 255) const;
    void run(const Bindings& bindings, StepProfile* profile = nullptr) const;

private:
    void take_paths(Backend& backend, TrainingPaths paths);
    void plan_memory(const Model& model, const NetworkOptions& options);

    std::vector<std::shared_ptr<const LayerKind>> kinds_;  ///< The program points into them.
    Program program_;
    std::vector<PackedLayer> packed_layers_;
    std::vector<std::unique_ptr<FusedChain>> chains_;
    std::vector<MemoryBlock> blocks_;
    size_t arena_bytes_ = 0;
    int backbone_;
    bool launches_early_;
};

/// Queues one step.
void run_step(const Operation& operation, const Network& network, const Bindings& bindings);

}  // namespace stoker
