#pragma once

#include <memory>
#include <span>
#include <string>

#include "stoker/backend/convolution.h"

namespace stoker {

struct ChainLink {
    const FusedConvolution* plan;  ///< From Backend::fuse(). It must outlive the chain.
    size_t packed_offset;          ///< The bytes before what it has packed, in ChainData::packed.
};

/// The tensors may be slices.
struct ChainData {
    Tensor x;
    Tensor addend;  ///< For a chain that adds.
    Tensor y;
    const void* packed = nullptr;
    void* workspace = nullptr;
};

/// For inference: convolutions that each read the one before, and perhaps a shortcut after them, as one step.
/// The tensors between them are never written.
class FusedChain {
public:
    virtual ~FusedChain() = default;
    virtual std::string describe() const = 0;
    virtual size_t workspace_bytes() const = 0;
    virtual void run(const ChainData& data) const = 0;
};

class ChainPlanner {
public:
    static constexpr size_t kMostLinks = 3;

    virtual ~ChainPlanner() = default;
    /// Null if those links make none.
    virtual std::unique_ptr<FusedChain> plan(std::span<const ChainLink> links, bool adds) const = 0;
};

}  // namespace stoker
