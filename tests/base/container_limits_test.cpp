#include "base/container_limits.h"

#include "support/support.h"

namespace stoker::test {

TEST_CASE("cgroup v2: the tightest limit on the way to the root binds") {
    const TempFolder root;
    root.write("proc/self/cgroup", "0::/job/step\n");
    root.write("sys/fs/cgroup/job/step/cpu.max", "max 100000\n");
    root.write("sys/fs/cgroup/job/step/memory.max", "9000\n");
    root.write("sys/fs/cgroup/job/cpu.max", "250000 100000\n");
    root.write("sys/fs/cgroup/job/memory.max", "5000\n");
    root.write("sys/fs/cgroup/job/memory.current", "3000\n");
    root.write("sys/fs/cgroup/job/memory.stat", "active_file 7\ninactive_file 500\n");
    const ContainerLimits limits = read_container_limits(root.path());
    CHECK(limits.cores == 2.5);
    CHECK(limits.free_bytes == 2500);
}

TEST_CASE("cgroup v1, with the container's own group mounted as the root") {
    const TempFolder root;
    root.write("proc/self/cgroup", "4:memory:/docker/abc\n3:cpu,cpuacct:/docker/abc\n");
    root.write("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "400000\n");
    root.write("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us", "100000\n");
    root.write("sys/fs/cgroup/memory/memory.limit_in_bytes", "8000\n");
    root.write("sys/fs/cgroup/memory/memory.usage_in_bytes", "1000\n");
    const ContainerLimits limits = read_container_limits(root.path());
    CHECK(limits.cores == 4);
    CHECK(limits.free_bytes == 7000);
}

TEST_CASE("no control groups, no limits") {
    const TempFolder root;
    CHECK_FALSE(read_container_limits(root.path()).cores);
    CHECK_FALSE(read_container_limits(root.path()).free_bytes);
}

}  // namespace stoker::test
