#include "stoker/base/parallel.h"

#include <algorithm>
#include <atomic>
#include <future>
#include <vector>

#include "stoker/base/system.h"

namespace stoker {

void for_each_in_parallel(size_t count, const std::function<void(size_t)>& work,
                          const std::function<void(size_t)>& on_progress) {
    constexpr int kLeastThreads = 8, kMostThreads = 32;
    std::atomic<size_t> next = 0;
    const auto run = [&](bool reports) {
        for (size_t item = 0; (item = next++) < count;) {
            work(item);
            if (reports) on_progress(item + 1);
        }
    };
    std::vector<std::future<void>> others;
    const size_t threads = count < 2 ? 1 : std::clamp(usable_cores(), kLeastThreads, kMostThreads);
    try {
        while (others.size() + 1 < std::min(count, threads))
            others.push_back(std::async(std::launch::async, run, false));
    } catch (const std::system_error&) {
        // Under a limit on threads or memory, those that did start do the work.
        if (!others.empty()) others.front().wait();
    }
    run(true);
    for (std::future<void>& other : others) other.get();
}

}  // namespace stoker
