#pragma once

#include <cudnn.h>

#include <memory>
#include <string>
#include <vector>

#include "backend/cuda/shared_library.h"

namespace stoker::cuda {

/// The functions of cuDNN that we use.
struct Cudnn : Imports<Library::cudnn> {
    STOKER_IMPORT(version, cudnnGetVersion);
    STOKER_IMPORT(error_text, cudnnGetErrorString);
    STOKER_IMPORT(create, cudnnCreate);
    STOKER_IMPORT(destroy, cudnnDestroy);
    STOKER_IMPORT(set_stream, cudnnSetStream);
    STOKER_IMPORT(create_descriptor, cudnnBackendCreateDescriptor);
    STOKER_IMPORT(destroy_descriptor, cudnnBackendDestroyDescriptor);
    STOKER_IMPORT(set_attribute, cudnnBackendSetAttribute);
    STOKER_IMPORT(get_attribute, cudnnBackendGetAttribute);
    STOKER_IMPORT(finalize, cudnnBackendFinalize);
    STOKER_IMPORT(execute, cudnnBackendExecute);

    /// Empty if the library is loaded.
    std::string why_missing() const { return cannot_load("cuDNN 9", fault()); }
};

const Cudnn& cudnn();
/// Such as "9.19.0".
std::string cudnn_release();
void check(cudnnStatus_t status, const char* doing);

using OwnedHandle = std::unique_ptr<cudnnContext, decltype(&cudnnDestroy)>;
/// On the current device.
OwnedHandle create_handle();

/// A descriptor of cuDNN's graph API. Copies share it, and it keeps alive those that it refers to.
class Descriptor {
public:
    using Name = cudnnBackendAttributeName_t;

    explicit Descriptor(cudnnBackendDescriptorType_t type);

    cudnnBackendDescriptor_t get() const { return state_->descriptor; }

    Descriptor& set(Name name, cudnnBackendAttributeType_t type, int64_t count, const void* values);
    Descriptor& set(Name name, std::initializer_list<int64_t> values);
    Descriptor& set(Name name, const Descriptor& other);
    template <typename T>
    Descriptor& set(Name name, cudnnBackendAttributeType_t type, const T& value) {
        return set(name, type, 1, &value);
    }
    void keep_alive(const Descriptor& other) { state_->needs.push_back(other.state_); }

    cudnnStatus_t try_finalize() { return cudnn().finalize(get()); }
    Descriptor& finalize();

    /// Up to `most` values of a finalized descriptor.
    template <typename T>
    std::vector<T> values(Name name, cudnnBackendAttributeType_t type, int64_t most) const {
        std::vector<T> result(most);
        result.resize(read(name, type, most, result.data()));
        return result;
    }
    int64_t integer(Name name) const { return values<int64_t>(name, CUDNN_TYPE_INT64, 1).at(0); }
    /// How many values the attribute holds, at most.
    int64_t count(Name name, cudnnBackendAttributeType_t type = CUDNN_TYPE_BACKEND_DESCRIPTOR) const;
    std::vector<Descriptor> descriptors(Name name, cudnnBackendDescriptorType_t type, int64_t most) const;

private:
    struct State {
        cudnnBackendDescriptor_t descriptor = nullptr;
        std::vector<std::shared_ptr<State>> needs;
        ~State();
    };

    int64_t read(Name name, cudnnBackendAttributeType_t type, int64_t most, void* values) const;

    std::shared_ptr<State> state_ = std::make_shared<State>();
};

}  // namespace stoker::cuda
