#include "train/stragglers.h"

#include <algorithm>

namespace stoker {
namespace {

constexpr double kTolerable = 0.1;

double own_time(const ReplicaSeconds& seconds) {
    return seconds.compute + seconds.data;
}

}  // namespace

std::string format_replica_table(std::span<const std::string> names,
                                 std::span<const ReplicaSeconds> seconds) {
    const size_t width = std::ranges::max(names, {}, &std::string::size).size();
    std::string table = fmt::format("  {:{}}  compute  data wait  averaging wait\n", "", width);
    for (size_t i = 0; i < names.size(); ++i) {
        const double percent = 100 / std::max(seconds[i].total(), 1e-9);
        table += fmt::format("  {:{}} {:7.1f}% {:9.1f}% {:14.1f}%\n", names[i], width,
                             percent * seconds[i].compute, percent * seconds[i].data,
                             percent * seconds[i].averaging);
    }
    return table;
}

std::string name_straggler(std::span<const std::string> names, std::span<const ReplicaSeconds> seconds) {
    const auto slowest = std::ranges::max_element(seconds, {}, own_time);
    std::vector<ReplicaSeconds> sorted(seconds.begin(), seconds.end());
    std::ranges::sort(sorted, {}, own_time);
    const ReplicaSeconds usual = sorted[(sorted.size() - 1) / 2];

    const double excess = own_time(*slowest) - own_time(usual);
    if (excess > kTolerable * own_time(usual)) {
        const std::string& name = names[slowest - seconds.begin()];
        if (slowest->data - usual.data > excess / 2) {
            return fmt::format(
                "{} holds up the others: it waits for data {:.0f}% of the time. Look at its machine's "
                "disk and cores with `darknet detector bench`.",
                name, 100 * slowest->data / slowest->total());
        }
        return fmt::format(
            "{} holds up the others: it computes {:.2f} times as long. It is a slower model, or too "
            "hot, or shared with another program.",
            name, slowest->compute / usual.compute);
    }
    if (slowest->averaging > kTolerable * slowest->total()) {
        return fmt::format(
            "No replica is slower than the rest, but each spends {:.0f}% of the time or more in averages. "
            "Raise -sync_every.",
            100 * slowest->averaging / slowest->total());
    }
    return "";
}

}  // namespace stoker
