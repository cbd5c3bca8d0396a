#include "backend/cuda/status.h"

#include "stoker/base/error.h"

namespace stoker::cuda {
namespace {

/// Kept here, as the runtime may refuse to tell after a fault.
thread_local int gpu_of_thread = 0;

const char* advice_for(cudaError_t status) {
    switch (status) {
        case cudaErrorMemoryAllocation:
            return " Stop other programs that use the GPU, or raise subdivisions in the cfg.";
        case cudaErrorNoKernelImageForDevice:
            return " This build has no code for this GPU: `make clean`, and rebuild with its compute "
                   "capability in CUDAARCHS.";
        case cudaErrorUnsupportedPtxVersion:
            return " Update the driver, or `make clean` and rebuild with this GPU's compute capability in "
                   "CUDAARCHS.";
        case cudaErrorDevicesUnavailable: return " Another process holds the GPU in exclusive mode.";
        case cudaErrorLaunchTimeout:
            return " The display's watchdog reset the GPU. Raise subdivisions, or use a GPU without a "
                   "display, and resume from the last checkpoint.";
        case cudaErrorECCUncorrectable:
            return " The GPU's memory is faulty. Resume from the last checkpoint on another GPU.";
        case cudaErrorIllegalAddress:
        case cudaErrorAssert:
        case cudaErrorHardwareStackError:
        case cudaErrorIllegalInstruction:
        case cudaErrorMisalignedAddress:
        case cudaErrorInvalidAddressSpace:
        case cudaErrorInvalidPc:
        case cudaErrorLaunchFailure:
            return " The fault may lie in earlier work, and this process cannot use the GPU again. Run "
                   "`darknet selftest -device cuda`, then resume from the last checkpoint.";
        default: return "";
    }
}

}  // namespace

void select_gpu(int gpu) {
    gpu_of_thread = gpu;
    check(cudaSetDevice(gpu), "being selected");
}

int selected_gpu() {
    return gpu_of_thread;
}

void check(cudaError_t status, const char* doing, int gpu) {
    if (status == cudaSuccess) return;
    cudaGetLastError();  // or the next launch would be blamed for it
    fail("GPU {} failed while {}: {} (CUDA error {}).{}", gpu, doing, cudaGetErrorString(status),
         static_cast<int>(status), advice_for(status));
}

void require(bool holds, const char* limit) {
    if (!holds) fail("the GPU back end needs {}", limit);
}

}  // namespace stoker::cuda
