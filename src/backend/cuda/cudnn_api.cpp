#include "backend/cuda/cudnn_api.h"

#include <algorithm>
#include <mutex>

#include "backend/cuda/status.h"
#include "stoker/base/error.h"

namespace stoker::cuda {
namespace {

/// cuDNN reports a fault of the device without the cause. It has a CUDA runtime of its own, so ours learns
/// of the fault only by asking the device.
void check_device(const char* doing) {
    const cudaError_t status = cudaDeviceSynchronize();
    // A capture forbids the question. It is lost anyway, and the device is checked when it has ended.
    if (status != cudaErrorStreamCaptureUnsupported && status != cudaErrorStreamCaptureInvalidated)
        check(status, doing);
}

}  // namespace

const Cudnn& cudnn() {
    static const Cudnn api;
    return api;
}

std::string cudnn_release() {
    const size_t version = cudnn().version();
    return fmt::format("{}.{}.{}", version / 10000, version / 100 % 100, version % 100);
}

void check(cudnnStatus_t status, const char* doing) {
    if (status == CUDNN_STATUS_SUCCESS) return;
    if (CUDNN_STATUS_CATEGORY(status) == CUDNN_STATUS_EXECUTION_FAILED) check_device(doing);
    fail("cuDNN failed on GPU {} while {}: {}. CUDNN_LOGLEVEL_DBG=2 with CUDNN_LOGDEST_DBG=stderr shows why.",
         selected_gpu(), doing, cudnn().error_text(status));
}

OwnedHandle create_handle() {
    // The first call sets the library up, and must be over before another thread makes its own.
    static std::mutex mutex;
    const std::lock_guard lock(mutex);
    cudnnHandle_t handle = nullptr;
    check(cudnn().create(&handle), "starting");
    return {handle, cudnn().destroy};
}

Descriptor::State::~State() {
    if (descriptor != nullptr) cudnn().destroy_descriptor(descriptor);
}

Descriptor::Descriptor(cudnnBackendDescriptorType_t type) {
    check(cudnn().create_descriptor(type, &state_->descriptor), "creating a descriptor");
}

Descriptor& Descriptor::set(Name name, cudnnBackendAttributeType_t type, int64_t count, const void* values) {
    check(cudnn().set_attribute(get(), name, type, count, values), "describing a convolution");
    return *this;
}

Descriptor& Descriptor::set(Name name, std::initializer_list<int64_t> values) {
    return set(name, CUDNN_TYPE_INT64, static_cast<int64_t>(values.size()), values.begin());
}

Descriptor& Descriptor::set(Name name, const Descriptor& other) {
    keep_alive(other);
    return set(name, CUDNN_TYPE_BACKEND_DESCRIPTOR, other.get());
}

Descriptor& Descriptor::finalize() {
    check(try_finalize(), "checking a convolution's description");
    return *this;
}

int64_t Descriptor::read(Name name, cudnnBackendAttributeType_t type, int64_t most, void* values) const {
    int64_t found = 0;
    check(cudnn().get_attribute(get(), name, type, most, &found, values), "reading a descriptor");
    return std::min(found, most);
}

int64_t Descriptor::count(Name name, cudnnBackendAttributeType_t type) const {
    int64_t found = 0;
    check(cudnn().get_attribute(get(), name, type, 0, &found, nullptr), "reading a descriptor");
    return found;
}

std::vector<Descriptor> Descriptor::descriptors(Name name, cudnnBackendDescriptorType_t type,
                                                int64_t most) const {
    if (most == 0) return {};
    // cuDNN fills in descriptors that the caller has created.
    std::vector<Descriptor> result;
    std::vector<cudnnBackendDescriptor_t> handles;
    for (int64_t i = 0; i < most; ++i) {
        result.emplace_back(type).keep_alive(*this);
        handles.push_back(result.back().get());
    }
    result.erase(result.begin() + read(name, CUDNN_TYPE_BACKEND_DESCRIPTOR, most, handles.data()),
                 result.end());
    return result;
}

}  // namespace stoker::cuda
