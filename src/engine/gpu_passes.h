#pragma once

#include <array>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "engine/candidate_list.h"
#include "engine/network.h"
#include "stoker/engine/predictor.h"

namespace stoker {

/// A Predictor's fast path on a GPU. A pass is one graph, from the pixels to the candidates. Two can be under
/// way, so that the second's pixels go up while the first runs.
class GpuPasses {
public:
    static constexpr int kDepth = 2;

    /// It allocates nothing yet. The model must outlive it.
    GpuPasses(Backend& backend, const Model& model, const PredictorOptions& options);

    const Network& network() const { return network_; }
    /// What it needs beside the weights and the arena.
    size_t device_bytes() const;
    bool takes_bytes() const { return input_.type == DataType::u8; }
    size_t image_values() const { return input_.count() / input_.images; }

    /// On the weights and the arena of `shared`.
    void start(const Bindings& shared);
    /// Starts the graphs afresh, with no pass under way.
    void record(bool launches_early);
    /// Whenever the weights have changed.
    void pack_weights();

    /// Pinned memory for the images of the next submit(), for a caller who has none.
    void* staging();
    /// Copies floats there, or their bytes if it takes_bytes().
    const void* stage(std::span<const float> images);

    /// Fewer than kDepth passes may be under way. The images must stay until theirs is collected.
    void submit(const void* images, int count, const HeadRequest& request);
    /// Waits for the oldest pass. The result is valid until the next submit().
    const std::vector<HeadOutput>& collect();
    /// Forgets the passes that are under way, once the device has let go of their memory.
    void abandon() noexcept;

    /// For timing, with no pass under way: queues all that a pass does, but leaves nothing to collect.
    void rehearse(const void* images, const HeadRequest& request);
    /// The same for its graph alone.
    std::function<void()> graph() const { return slots_[0].graph; }

private:
    struct Slot {
        Buffer input, staging;
        std::unique_ptr<CandidateList> candidates;
        std::vector<Buffer> values;  ///< Pinned, for each head, once they have been wanted.
        std::function<void()> graph;
        std::unique_ptr<Event> uploaded, done;

        int images = 0;
        std::optional<float> least_score;
        bool has_values = false;
        std::vector<HeadOutput> outputs;
    };

    Slot& next_slot() { return slots_[under_way_ == 0 ? 0 : (oldest_ + under_way_) % kDepth]; }
    void queue(Slot& slot, const void* images, int count, const HeadRequest& request);
    void fetch_values(Slot& slot);

    Backend& backend_;
    const Model& model_;
    Network network_;
    Tensor input_;
    Buffer packed_;
    Bindings bindings_;
    std::vector<Tensor> heads_;
    std::array<Slot, kDepth> slots_;
    int oldest_ = 0, under_way_ = 0;
    bool last_overflowed_ = false;
};

}  // namespace stoker
