#pragma once

#include <fmt/core.h>

#include <stdexcept>
#include <utility>

namespace stoker {

/// A fault in the input or the run. The message is for the user: place, cause and fix.
class Error : public std::runtime_error {
public:
    using std::runtime_error::runtime_error;
};

/// A wrong command line.
class UsageError : public Error {
public:
    using Error::Error;
};

template <typename... Args>
[[noreturn]] void fail(fmt::format_string<Args...> format, Args&&... args) {
    throw Error(fmt::format(format, std::forward<Args>(args)...));
}

}  // namespace stoker
