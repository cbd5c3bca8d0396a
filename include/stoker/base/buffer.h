#pragma once

#include <cstddef>
#include <functional>
#include <memory>

#include "stoker/base/system.h"

namespace stoker {

/// Owns a block of host, pinned or device memory, and frees it the way it was allocated.
class Buffer {
public:
    Buffer() = default;
    Buffer(void* data, size_t bytes, std::function<void(void*)> release)
        : data_(data, std::move(release)), bytes_(bytes) {}

    template <typename T = std::byte>
    T* data() const {
        return static_cast<T*>(data_.get());
    }
    size_t bytes() const { return data_ ? bytes_ : 0; }

private:
    std::unique_ptr<void, std::function<void(void*)>> data_;
    size_t bytes_ = 0;
};

inline Buffer allocate_host_buffer(size_t bytes) {
    return {allocate_pages(bytes), bytes, [bytes](void* pages) { free_pages(pages, bytes); }};
}

constexpr size_t round_up(size_t value, size_t multiple) {
    return (value + multiple - 1) / multiple * multiple;
}

}  // namespace stoker
