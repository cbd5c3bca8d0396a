#pragma once

#include <string>
#include <vector>

#include "stoker/base/error.h"

namespace stoker {

/// A place in a user's file. Line 0 stands for the whole file.
struct Location {
    std::string file;
    int line = 0;

    std::string text() const;
};

struct Finding {
    Location where;
    std::string message;
    bool is_error = false;

    std::string text() const;
};

/// Collects what is wrong with the input, so that one run reports all of it.
class Diagnostics {
public:
    template <typename... Args>
    void warn(const Location& where, fmt::format_string<Args...> format, Args&&... args) {
        findings_.push_back({where, fmt::format(format, std::forward<Args>(args)...), false});
    }

    template <typename... Args>
    void error(const Location& where, fmt::format_string<Args...> format, Args&&... args) {
        findings_.push_back({where, fmt::format(format, std::forward<Args>(args)...), true});
    }

    const std::vector<Finding>& findings() const { return findings_; }
    bool has_errors() const;

    /// Prints the warnings and forgets them. Throws one Error that lists the errors, if there are any.
    void report();

private:
    std::vector<Finding> findings_;
};

}  // namespace stoker
