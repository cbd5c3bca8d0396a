#pragma once

#include "engine/network.h"

namespace stoker {

/// The weights of a training network's frozen layers, folded and packed as for inference. The packing depends
/// on the input size, so they serve one network at a time.
class FrozenWeights {
public:
    /// The model must outlive it.
    FrozenWeights(Backend& backend, const Model& model) : backend_(backend), model_(model) {}

    size_t bytes() const { return packed_.bytes(); }
    /// With no work queued that reads them.
    void reallocate(size_t bytes, Bindings& bindings);

    void parameters_changed() { packed_for_ = nullptr; }
    /// Waits for the device if it has to pack them again.
    void prepare(const Network& network, const Bindings& bindings);

private:
    Backend& backend_;
    const Model& model_;
    Buffer packed_;
    const Network* packed_for_ = nullptr;
};

}  // namespace stoker
