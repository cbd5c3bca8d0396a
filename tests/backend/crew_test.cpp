#include "backend/cpu/crew.h"

#include <chrono>
#include <stdexcept>
#include <thread>

#include "stoker/backend/devices.h"
#include "support/support.h"

namespace stoker::test {

TEST_CASE("a crew runs each part of each job once, whether its threads spin, sleep or never come") {
    constexpr size_t kParts = 4;
    constexpr int kJobs = 2000;
    for (size_t threads = 1; threads <= kParts; ++threads) {
        Crew crew(kParts);
        std::vector<std::thread> others;
        for (size_t part = 1; part < threads; ++part) others.emplace_back([&, part] { crew.serve(part); });
        std::vector<int> runs(kParts);
        int finished = 0;
        for (int job = 0; job < kJobs; ++job) {
            auto work = [&](size_t part) {
                if (job % 100 == static_cast<int>(part))
                    std::this_thread::sleep_for(std::chrono::milliseconds(1));
                ++runs[part];
            };
            crew.run(work);
            finished += runs == std::vector(kParts, job + 1) ? 1 : 0;
        }
        crew.dismiss();
        for (std::thread& thread : others) thread.join();
        CHECK(finished == kJobs);
    }
}

TEST_CASE("threads that are kept awake run nested work and another back end's, and pass on a fault") {
    const auto backend = make_cpu_backend({.threads = 3}), other = make_cpu_backend({.threads = 2});
    std::atomic<int> calls = 0;
    const auto count = [&](size_t /*index*/) { ++calls; };
    const auto body = [&] {
        backend->run_on_host(4, [&](size_t /*index*/) { backend->run_on_host(5, count); });
        backend->keep_threads_awake([&] { other->run_on_host(7, count); });
        throw std::runtime_error("fault");
    };
    CHECK_THROWS_WITH(backend->keep_threads_awake(body), "fault");
    backend->run_on_host(3, count);
    CHECK(calls == 4 * 5 + 7 + 3);
}

}  // namespace stoker::test
