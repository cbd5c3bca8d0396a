#pragma once

#include <cuda_runtime_api.h>

namespace stoker::cuda {

/// Throws an Error with the cause and the fix unless `status` is success. `doing` follows "while".
void check(cudaError_t status, const char* doing);

/// Throws an Error that names a limit of this back end unless `holds`.
void require(bool holds, const char* limit);

}  // namespace stoker::cuda
