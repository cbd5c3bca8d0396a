#include <sched.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cmath>
#include <csignal>
#include <thread>

#include "base/container_limits.h"
#include "stoker/base/error.h"
#include "stoker/base/system.h"
#include "stoker/base/text.h"

namespace stoker {
namespace {

std::atomic<bool> stop_flag = false;

void request_stop(int /*signal*/) {
    stop_flag = true;
}

}  // namespace

int usable_cores() {
    int cores = static_cast<int>(std::thread::hardware_concurrency());
    cpu_set_t mask;
    if (sched_getaffinity(0, sizeof mask, &mask) == 0) cores = CPU_COUNT(&mask);
    if (const auto quota = read_container_limits().cores) {
        cores = std::min(cores, static_cast<int>(std::lround(*quota)));
    }
    return std::max(cores, 1);
}

uint64_t available_memory() {
    const auto kilobytes = read_statistic("/proc/meminfo", "MemAvailable:");
    const uint64_t bytes = kilobytes
                               ? static_cast<uint64_t>(*kilobytes) * 1024
                               : static_cast<uint64_t>(sysconf(_SC_AVPHYS_PAGES)) * sysconf(_SC_PAGESIZE);
    return std::min(bytes, read_container_limits().free_bytes.value_or(bytes));
}

uint64_t peak_memory() {
    rusage usage{};
    getrusage(RUSAGE_SELF, &usage);
    return static_cast<uint64_t>(usage.ru_maxrss) * 1024;
}

void* allocate_pages(size_t bytes) {
    if (bytes == 0) return nullptr;
    void* pages = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (pages == MAP_FAILED) fail("out of memory: the system refused {}", format_bytes(bytes));
    madvise(pages, bytes, MADV_HUGEPAGE);
    return pages;
}

void free_pages(void* pages, size_t bytes) {
    if (pages != nullptr) munmap(pages, bytes);
}

void catch_stop_signals() {
    struct sigaction action {};
    action.sa_handler = request_stop;
    action.sa_flags = SA_RESTART;
    sigaction(SIGTERM, &action, nullptr);  // `timeout` sends two
    sigaction(SIGUSR1, &action, nullptr);  // launchers pass it on, without a kill to follow
    struct sigaction hang_up {};
    sigaction(SIGHUP, nullptr, &hang_up);
    if (hang_up.sa_handler != SIG_IGN) sigaction(SIGHUP, &action, nullptr);  // `nohup` has it ignored
    action.sa_flags |= SA_RESETHAND;
    sigaction(SIGINT, &action, nullptr);
}

void sleep_briefly(std::chrono::microseconds pause) {
    std::this_thread::sleep_for(pause);
}

void survive_failed_writes() {
    std::signal(SIGPIPE, SIG_IGN);
    std::signal(SIGXFSZ, SIG_IGN);
}

bool stop_requested() {
    return stop_flag;
}

}  // namespace stoker
