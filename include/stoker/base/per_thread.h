#pragma once

#include <memory>

namespace stoker {

void keep_until_thread_ends(std::shared_ptr<void> object);

/// The calling thread's own T. MinGW frees the memory of a `thread_local` before it runs the destructor.
template <typename T>
T& per_thread() {
    thread_local T* own = nullptr;
    if (own == nullptr) {
        const auto made = std::make_shared<T>();
        keep_until_thread_ends(made);
        own = made.get();
    }
    return *own;
}

}  // namespace stoker
