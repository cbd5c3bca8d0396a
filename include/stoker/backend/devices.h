#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "stoker/backend/backend.h"
#include "stoker/backend/fast_paths.h"

namespace stoker {

/// Which code runs a CPU convolution.
enum class CpuConvolutions {
    best,
    /// The library for every shape and type that it has, even where it only emulates bf16.
    library,
    /// Never the library, as in a build without it.
    own,
};

struct CpuOptions {
    int threads = 0;  ///< 0: the cores that the process may use.
    VectorLevel vectors = cpu_info().vectors;
    CpuConvolutions convolutions = CpuConvolutions::best;
};

std::unique_ptr<Backend> make_cpu_backend(const CpuOptions& options = {});
/// The libraries and vector code behind it, for `darknet version`.
std::string describe_cpu_backend();

/// Plain FP32 loops: what the other back ends are checked against.
std::unique_ptr<Backend> make_reference_backend();

struct CudaOptions {
    std::optional<int> device;  ///< Without it, the first that can be used.
    bool use_graphs = true;
    FastPathUse fast_paths = FastPathUse::automatic;
    bool verbose = false;  ///< Says which fast paths are taken.
};

/// Why no GPU can be used; empty if one can.
std::string why_no_cuda();
/// The numbers of the GPUs that can be used, which may be none.
std::vector<int> usable_gpus();
/// The same in every process of a machine, as a number is not. Throws if there is no such GPU.
std::string gpu_bus_id(int id);
std::unique_ptr<Backend> make_cuda_backend(const CudaOptions& options = {});
/// Lines for `darknet version`: the toolkit, cuDNN, NCCL and the devices.
std::string describe_cuda_backend();

}  // namespace stoker
