#include "libdarknet/faults.h"

#include <array>
#include <cstdio>

#include "darknet.h"
#include "stoker/base/error.h"

namespace stoker::libdarknet {
namespace {

thread_local std::array<char, 4096> last_error;

}  // namespace

void print_message(bool is_warning, std::string_view text) {
    std::fprintf(stderr, "%s%.*s\n", is_warning ? "warning: " : "", static_cast<int>(text.size()),
                 text.data());
}

void report_fault(const char* function, const char* cause) {
    std::snprintf(last_error.data(), last_error.size(), "%s: %s", function, cause);
    std::fprintf(stderr, "error: %s: %s\n", function, cause);
}

Allocated<char> allocate_text(std::string_view text) {
    Allocated<char> copy = allocate<char>(text.size() + 1);
    text.copy(copy.get(), text.size());
    return copy;
}

void check_given(const char* name, const void* pointer) {
    if (pointer == nullptr) fail("{} is null", name);
}

}  // namespace stoker::libdarknet

const char* darknet_last_error() {
    return stoker::libdarknet::last_error.data();
}
