#pragma once

#include <memory>
#include <vector>

#include "stoker/backend/chain.h"
#include "stoker/model/program.h"

namespace stoker {

/// After fuse_inference(): convolutions that only feed each other, and a shortcut after them, become one
/// step. The program points into the result.
std::vector<std::unique_ptr<FusedChain>> chain_layers(Program& program, const ChainPlanner& planner);

}  // namespace stoker
