#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "stoker/backend/backend.h"
#include "stoker/model/model.h"

namespace stoker {

/// One iteration. The batch lies in pinned memory, and must stay there until the step is collected.
struct StepInput {
    int width = 0, height = 0;
    const uint8_t* pixels = nullptr;        ///< [batch][height][width][channels]
    const Truth* truths = nullptr;          ///< [batch][max_boxes]
    const int32_t* truth_counts = nullptr;  ///< [batch]
    StepValues values;
    /// Asks for the parameters as they are after this step. One such step may be in flight.
    bool snapshot = false;
};

struct Snapshot {
    Parameters parameters;
    /// The same with the moving average of the weights; empty unless the step kept one.
    Parameters averaged;
};

struct StepResult {
    StepValues values;
    float loss = 0;                  ///< As Darknet reports it.
    std::vector<HeadFigures> heads;  ///< Summed over the subdivisions.
    LossScale loss_scale;
    std::optional<Snapshot> snapshot;
};

struct ReplicaOptions {
    DataType type = DataType::f32;
    /// The largest input of the run; 0 is the cfg's size.
    int largest_width = 0, largest_height = 0;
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

    /// At most DeviceInfo::steps_ahead steps may be in flight when it is called.
    void submit(const StepInput& input);
    StepResult collect();
    int in_flight() const;
    bool snapshot_in_flight() const;

    /// Waits for the device.
    Snapshot snapshot();

private:
    class State;
    std::unique_ptr<State> state_;
};

}  // namespace stoker
