#include "engine/frozen_weights.h"

#include <utility>

#include "engine/optimizer.h"
#include "stoker/model/weights.h"

namespace stoker {

void FrozenWeights::reallocate(size_t bytes, Bindings& bindings) {
    packed_ = {};
    packed_ = backend_.allocate(bytes);
    bindings.packed_weights = packed_.data();
    packed_for_ = nullptr;
}

void FrozenWeights::prepare(const Network& network, const Bindings& bindings) {
    if (network.packed_bytes() == 0 || packed_for_ == &network) return;
    Parameters parameters(model_.parameter_count);
    backend_.download_now(parameters.data(), bindings.weights, parameters.size() * sizeof(float));
    const Buffer folded = upload_constants(backend_, fold_batch_norm(model_, std::move(parameters)));
    Bindings from_folded = bindings;
    from_folded.weights = folded.data<float>();
    network.pack_weights(from_folded);
    backend_.finish();
    packed_for_ = &network;
}

}  // namespace stoker
