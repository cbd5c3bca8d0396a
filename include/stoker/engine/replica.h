#pragma once

#include <memory>
#include <vector>

#include "stoker/backend/backend.h"
#include "stoker/engine/optimizer_state.h"
#include "stoker/model/model.h"

namespace stoker {

class StepProfile;

/// One iteration. The batch lies in pinned memory, and must stay there until the step is collected.
struct StepInput {
    int width = 0, height = 0;
    const uint8_t* pixels = nullptr;        ///< [batch][height][width][channels]
    const Truth* truths = nullptr;          ///< [batch][max_boxes]
    const int32_t* truth_counts = nullptr;  ///< [batch]
    StepValues values;
    /// `pixels` is device memory instead, and is whole once the transfer queue has done its work so far.
    bool pixels_on_device = false;
};

struct Snapshot {
    Parameters parameters;
    OptimizerState optimizer;
};

struct StepResult {
    StepValues values;
    float loss = 0;                  ///< As Darknet reports it.
    std::vector<HeadFigures> heads;  ///< Summed over the subdivisions.
    LossScale loss_scale;
    LossParts parts;  ///< Their total is `loss`.
    /// The length of the iteration's gradient for one image, without decay or loss scale. It is not finite
    /// if the update was skipped.
    float gradient_norm = 0;
};

struct ReplicaOptions {
    DataType type = DataType::f32;
    /// The largest input of the run; 0 is the cfg's size.
    int largest_width = 0, largest_height = 0;
    /// Each mini-batch's share in the rolling statistics.
    float rolling_rate = kRollingRate;
    /// With this, a step waits for each of its parts, and adds their times here.
    StepProfile* profile = nullptr;
};

/// A model in training on one device. submit() only queues a step and collect() waits for the oldest one,
/// so with a few steps in flight the device never waits for the host.
class Replica {
public:
    Replica(Backend& backend, const Model& model, const Parameters& parameters,
            const ReplicaOptions& options = {});
    ~Replica();

    /// The device memory that such a replica takes.
    static size_t memory_needed(Backend& backend, const Model& model, const ReplicaOptions& options);
    /// The part of that which is allocated again if a size wants more, here for the model's own size.
    static size_t arena_needed(Backend& backend, const Model& model, DataType type);
    /// The steps of a pass at the model's own size, a line each.
    static std::string describe_program(Backend& backend, const Model& model, DataType type);

    /// At most DeviceInfo::steps_ahead steps may be in flight when it is called.
    void submit(const StepInput& input);
    StepResult collect();
    int in_flight() const;

    /// The flat FP32 buffer on the device, rolling statistics included. After queueing a change to it, call
    /// parameters_changed().
    float* parameters() const;
    void parameters_changed();

    /// Queues a copy of the state as it is after the work so far. It replaces one that was not taken.
    void queue_snapshot();
    /// Waits for that copy, but not for later steps.
    Snapshot take_snapshot();
    Snapshot snapshot() {
        queue_snapshot();
        return take_snapshot();
    }

    /// Waits for the device. A loss scale of another kind than this replica's is passed over.
    void restore(const Parameters& parameters, const OptimizerState& optimizer);

private:
    class State;
    std::unique_ptr<State> state_;
};

}  // namespace stoker
