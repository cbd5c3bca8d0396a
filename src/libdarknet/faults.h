#pragma once

#include <cstdlib>
#include <exception>
#include <memory>
#include <new>
#include <string_view>

// Darknet's interface has no error codes, and its callers free() what they are given.

namespace stoker::libdarknet {

/// On standard error, where Darknet's callers look for it.
void print_message(bool is_warning, std::string_view text);

/// Prints it, and keeps it for darknet_last_error().
void report_fault(const char* function, const char* cause);

/// What `work` returns, or after a report, `Result()`.
template <typename Work>
auto guarded(const char* function, Work work) -> decltype(work()) {
    try {
        return work();
    } catch (const std::bad_alloc&) {
        report_fault(function, "there is not enough memory");
    } catch (const std::exception& error) {
        report_fault(function, error.what());
    }
    return decltype(work())();
}

struct Freer {
    void operator()(void* memory) const { std::free(memory); }
};

template <typename T>
using Allocated = std::unique_ptr<T[], Freer>;

/// Zeroed, and never null.
template <typename T>
Allocated<T> allocate(size_t count) {
    Allocated<T> memory(static_cast<T*>(std::calloc(count > 0 ? count : 1, sizeof(T))));
    if (!memory) throw std::bad_alloc();
    return memory;
}

Allocated<char> allocate_text(std::string_view text);

/// Throws if it is null.
void check_given(const char* name, const void* pointer);

}  // namespace stoker::libdarknet
