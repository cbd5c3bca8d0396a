#pragma once

#include <set>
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
    const char* kind = "";  ///< A name for scripts, where the finding has one.
    size_t count = 1;       ///< Of the cases that it stands for.

    /// Takes apart an Error's "file:line: message".
    static Finding from(const Error& error);
    std::string text() const;
};

/// What warnings were about: the kind of each, or else its message.
using Topics = std::set<std::string>;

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

    void add(Finding finding) { findings_.push_back(std::move(finding)); }

    const std::vector<Finding>& findings() const { return findings_; }
    bool has_errors() const;
    /// With those that report() has printed.
    size_t warning_count() const;

    /// Prints the warnings and forgets them. Throws one Error that lists the errors, if there are any.
    void report();
    /// The same, but it is silent on the warnings whose topic is among `told`. Returns the topics of the
    /// rest.
    Topics report_news(const Topics& told);

private:
    std::vector<Finding> findings_;
    size_t warnings_reported_ = 0;
};

}  // namespace stoker
