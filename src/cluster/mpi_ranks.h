#pragma once

#include "stoker/cluster/ranks.h"

namespace stoker {

/// Starts MPI, or says that this build has none.
std::unique_ptr<Ranks> join_mpi_ranks();

}  // namespace stoker
