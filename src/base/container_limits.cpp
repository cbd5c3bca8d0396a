#include "base/container_limits.h"

#include <algorithm>

#include "stoker/base/error.h"
#include "stoker/base/text.h"

namespace stoker {
namespace {

std::string read_if_present(const Path& file) {
    try {
        return read_file(file);
    } catch (const Error&) {
        return {};
    }
}

/// "max" and -1 both mean no limit.
std::optional<double> read_limit(const Path& file, size_t word = 0) {
    const std::string text = read_if_present(file);
    const auto words = split(trim(text), ' ');
    const std::optional<double> value = word < words.size() ? parse_number(words[word]) : std::nullopt;
    return value && *value >= 0 ? value : std::nullopt;
}

template <typename T>
void lower_to(std::optional<T>& limit, T value) {
    limit = std::min(limit.value_or(value), value);
}

void read_group(const Path& group, bool v2, ContainerLimits& limits) {
    const auto quota = read_limit(group / (v2 ? "cpu.max" : "cpu.cfs_quota_us"));
    const auto period = v2 ? read_limit(group / "cpu.max", 1) : read_limit(group / "cpu.cfs_period_us");
    if (quota && period && *period > 0) lower_to(limits.cores, *quota / *period);

    if (const auto limit = read_limit(group / (v2 ? "memory.max" : "memory.limit_in_bytes"))) {
        const double used = read_limit(group / (v2 ? "memory.current" : "memory.usage_in_bytes")).value_or(0);
        // The kernel drops idle file pages before it kills anything.
        const double reclaimable =
            read_statistic(group / "memory.stat", v2 ? "inactive_file" : "total_inactive_file").value_or(0);
        lower_to(limits.free_bytes, static_cast<uint64_t>(std::max(0.0, *limit - used + reclaimable)));
    }
}

}  // namespace

std::optional<double> read_statistic(const Path& file, std::string_view key) {
    const std::string text = read_if_present(file);
    for (const std::string_view line : split(text, '\n')) {
        const size_t end = line.find_first_of(" \t");
        if (end != std::string_view::npos && line.substr(0, end) == key) {
            return parse_number_prefix(trim(line.substr(end))).value;
        }
    }
    return std::nullopt;
}

ContainerLimits read_container_limits(const Path& root) {
    ContainerLimits limits;
    const std::string memberships = read_if_present(root / "proc/self/cgroup");
    for (const std::string_view line : split(memberships, '\n')) {
        const auto fields = split(line, ':');  // id:controllers:path
        if (fields.size() < 3) continue;
        const Path mount = root / "sys/fs/cgroup" / to_path(fields[1]);
        // A limit on any parent group binds too.
        for (Path group = to_path(fields[2]).relative_path();; group = group.parent_path()) {
            read_group(mount / group, fields[1].empty(), limits);
            if (group.empty()) break;
        }
    }
    return limits;
}

}  // namespace stoker
