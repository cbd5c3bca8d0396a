#pragma once

#include <span>
#include <string>

#include "stoker/backend/tensor.h"

namespace stoker {

/// For inference: a list of layers that run as one step, on weights that are packed once.
class FusedChain {
public:
    virtual ~FusedChain() = default;
    virtual std::string describe() const = 0;
    /// The tensors may be slices.
    virtual void run(std::span<const Tensor> inputs, const void* packed, std::span<const Tensor> outputs,
                     void* workspace) const = 0;
};

}  // namespace stoker
