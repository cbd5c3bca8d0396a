#pragma once

#include <memory>
#include <span>

#include "backend/cpu/thread_pool.h"
#include "stoker/backend/chain.h"

namespace stoker {

/// Null unless each is a Link, and they are a dense, a depthwise and a 1x1 convolution, or some of those, in
/// that order.
std::unique_ptr<FusedChain> plan_banded_chain(const ThreadPool& pool, std::span<const ChainLink> links,
                                              bool adds);

}  // namespace stoker
