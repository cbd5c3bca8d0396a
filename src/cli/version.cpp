#include "cli/verbs.h"
#include "stoker/backend/devices.h"
#include "stoker/base/console.h"
#include "stoker/cluster/ranks.h"
#include "stoker/image/codec.h"

namespace stoker {

int run_version(Command& command) {
    command.parse();
    print_line("Stoker {}", STOKER_VERSION);
    print_line("{}", describe_cpu_backend());
    print_line("Images: {}", describe_image_libraries());
    print_line("Labels: {}", STOKER_LABEL_FORMATS);
    print_line("{}", describe_cuda_backend());
    if (const std::string mpi = describe_mpi(); !mpi.empty()) print_line("{}", mpi);
    return kDone;
}

}  // namespace stoker
