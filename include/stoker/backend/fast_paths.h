#pragma once

#include <functional>
#include <string>
#include <vector>

namespace stoker {

enum class FastPathUse {
    off,
    automatic,  ///< Those that agree with the plain path and beat it.
    on,         ///< All that agree.
};

/// How a fast path has fared against the plain one, on the same inputs.
struct Contest {
    std::string fault;  ///< How their results differ; empty if they agree.
    double plain_seconds = 0, fast_seconds = 0;
};

/// No one can try every card, driver and library, so each fast path proves itself where it is first used.
class FastPaths {
public:
    virtual ~FastPaths() = default;

    /// Holds the contest, unless the plan cache has its outcome for this card and build. `name` is one word:
    /// the path, and after a comma all else that the outcome depends on. A contest that throws Error is lost.
    virtual bool takes(const std::string& name, const std::function<Contest()>& contest) = 0;

    /// The device's best time for each, without the host's. Each queues work on the compute queue, has run
    /// before, and is run several times more.
    virtual std::vector<double> seconds(const std::vector<std::function<void()>>& works) = 0;
};

}  // namespace stoker
