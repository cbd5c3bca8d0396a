#pragma once

#include <cstddef>
#include <string>

#include "stoker/base/stopwatch.h"

namespace stoker {

/// Shows how far long work has come, on standard error: a bar on a terminal, and now and then a plain line
/// anywhere else. Short work shows nothing.
class ProgressBar {
public:
    /// Work that prints lines of its own needs no `plain_lines`.
    ProgressBar(std::string work, size_t total, bool plain_lines = true);
    ProgressBar(const ProgressBar&) = delete;
    ~ProgressBar();

    /// Cheap enough to call for each item. Only one thread at a time may.
    void show(size_t done);
    void set_total(size_t total) { total_ = total; }

private:
    std::string work_;
    size_t total_;
    bool on_terminal_;
    Stopwatch watch_;
    double next_seconds_;
};

}  // namespace stoker
