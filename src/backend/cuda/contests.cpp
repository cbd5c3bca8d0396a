#include "backend/cuda/contests.h"

#include <optional>

#include "backend/cuda/timing.h"
#include "stoker/base/console.h"
#include "stoker/base/error.h"
#include "stoker/base/text.h"

namespace stoker::cuda {
namespace {

constexpr std::string_view kWrong = "wrong";
constexpr size_t kRounds = 3;

/// "wrong", or the plain path's microseconds and the fast one's.
std::string outcome_text(const Contest& contest) {
    if (!contest.fault.empty()) return std::string(kWrong);
    return fmt::format("{:.1f},{:.1f}", 1e6 * contest.plain_seconds, 1e6 * contest.fast_seconds);
}

std::optional<Contest> read_outcome(const std::string& text) {
    if (text == kWrong) return Contest{.fault = "it failed an earlier contest"};
    const std::vector<std::string_view> words = split(text, ',');
    if (words.size() != 2) return std::nullopt;
    const std::optional<double> plain = parse_number(words[0]), fast = parse_number(words[1]);
    if (!plain || !fast) return std::nullopt;
    return Contest{.plain_seconds = *plain / 1e6, .fast_seconds = *fast / 1e6};
}

/// That says nothing of the path: the next run may have the GPU to itself.
bool lacked_memory(const Contest& contest) {
    return contest.fault.find("out of memory") != std::string::npos;
}

}  // namespace

Contests::Contests(const Streams& streams, const Lane& lane, PlanCache& cache, const CudaOptions& options,
                   std::string build)
    : streams_(streams), lane_(lane), cache_(cache), options_(options), build_(std::move(build)) {}

bool Contests::takes(const std::string& name, const std::function<Contest()>& contest) {
    const std::string key = fmt::format("path={},build={}", name, build_);
    std::optional<Contest> outcome = read_outcome(cache_.winner(key));
    if (!outcome) {
        const Contest held = hold(contest);
        // Identical GPUs all go by the one that finished first.
        if (!lacked_memory(held)) outcome = read_outcome(cache_.remember(key, outcome_text(held)));
        if (!outcome || !held.fault.empty()) outcome = held;
        cache_.save();
    }
    const bool agrees = outcome->fault.empty();
    const bool taken =
        agrees && (options_.fast_paths == FastPathUse::on || outcome->fast_seconds < outcome->plain_seconds);
    if (options_.verbose && reported_.insert(name).second) {
        print_note("Fast path {}: {}, {}", name, taken ? "taken" : "not taken",
                   agrees ? fmt::format("{:.4f} ms against {:.4f} ms", 1e3 * outcome->fast_seconds,
                                        1e3 * outcome->plain_seconds)
                          : "as " + outcome->fault);
    }
    return taken;
}

Contest Contests::hold(const std::function<Contest()>& contest) const {
    try {
        return contest();
    } catch (const Error& error) {
        streams_.finish();  // throws if the device itself has failed
        return {.fault = error.what()};
    }
}

std::vector<double> Contests::seconds(const std::vector<std::function<void()>>& works) {
    streams_.use(Queue::compute);
    return time_in_turns(streams_, lane_, works, kRounds, 1);
}

}  // namespace stoker::cuda
