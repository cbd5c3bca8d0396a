#include "cluster/mpi_ranks.h"

namespace stoker {

std::unique_ptr<Ranks> join_mpi_ranks() {
    fail(
        "a launcher has started several processes, but this build has no MPI, so each would train alone. "
        "Install libopenmpi-dev and build again with `make MPI=1`, or start one process.");
}

std::string describe_mpi() {
    return "";
}

}  // namespace stoker
