#pragma once

#include <chrono>

namespace stoker {

/// Wall-clock time since it was made.
class Stopwatch {
public:
    double seconds() const { return std::chrono::duration<double>(Clock::now() - start_).count(); }

    /// Returns the time so far and starts again.
    double lap() {
        const Clock::time_point previous = start_;
        start_ = Clock::now();
        return std::chrono::duration<double>(start_ - previous).count();
    }

private:
    using Clock = std::chrono::steady_clock;
    Clock::time_point start_ = Clock::now();
};

}  // namespace stoker
