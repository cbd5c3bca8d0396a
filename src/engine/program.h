#pragma once

#include <climits>
#include <functional>
#include <vector>

#include "engine/memory_plan.h"
#include "stoker/backend/backend.h"
#include "stoker/engine/profile.h"
#include "stoker/model/layers.h"

namespace stoker {

/// The device memory that a program runs on. A program is built without it, so that its size is known
/// before anything is allocated. Inference needs only the first four and the last.
struct Bindings {
    Backend* backend = nullptr;
    std::byte* arena = nullptr;
    float* weights = nullptr;
    std::byte* working_weights = nullptr;  ///< In the compute type.
    float* deltas = nullptr;
    const StepValues* step = nullptr;
    const Truth* truths = nullptr;
    const int32_t* truth_counts = nullptr;
    const float* class_weights = nullptr;  ///< [heads][classes]
    HeadFigures* figures = nullptr;        ///< [heads]
    const float* loss_scale = nullptr;
    const std::byte* packed_weights = nullptr;
};

/// A tensor that has no address yet.
struct Value {
    int block = -1;
    int first_channel = 0;
    Tensor layout;

    explicit operator bool() const { return block >= 0; }
    int channels() const { return layout.channels; }
    Shape shape() const { return {layout.channels, layout.height, layout.width}; }

    Value slice(int first, int count) const {
        Value part = *this;
        part.first_channel += first;
        part.layout.channels = count;
        return part;
    }
};

/// A fixed list of back-end calls. A value lives from the first step that names it to the last, and values
/// that never live together share memory.
class Program {
public:
    Value new_tensor(DataType type, int images, Shape shape);
    Value new_bytes(size_t bytes);

    /// Appends work(bindings, tensors...). An empty value arrives as a tensor with null data.
    template <typename Function, typename... Values>
    void emit(Function work, const Values&... values) {
        (use(values), ...);
        const auto run = [=](const Program& self, const Bindings& bindings) {
            work(bindings, self.locate(values, bindings)...);
        };
        steps_.push_back({run, part_, {.bytes = static_cast<double>((values.layout.bytes() + ...))}});
    }

    /// For a profile: what the steps from here on belong to, and what the last one costs beyond moving its
    /// tensors.
    void begin_part(int layer, Work work) { part_ = {layer, work}; }
    void add_cost(const Cost& cost) { steps_.back().cost += cost; }

    /// For values that are written before the program runs, or read after it.
    void keep_from_start(const Value& value) { blocks_[value.block].first_step = 0; }
    void keep_to_end(const Value& value) { blocks_[value.block].last_step = INT_MAX; }

    /// Call once, after the last emit().
    void plan_memory() { arena_bytes_ = place_blocks(blocks_); }
    size_t arena_bytes() const { return arena_bytes_; }

    Tensor locate(const Value& value, const Bindings& bindings) const;
    void run(const Bindings& bindings, StepProfile* profile = nullptr) const;

private:
    struct Step {
        std::function<void(const Program&, const Bindings&)> run;
        StepPart part;
        Cost cost;
    };

    void use(const Value& value);

    std::vector<MemoryBlock> blocks_;
    std::vector<Step> steps_;
    StepPart part_;
    size_t arena_bytes_ = 0;
};

}  // namespace stoker
