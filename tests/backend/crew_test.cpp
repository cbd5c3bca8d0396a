#include "backend/cpu/crew.h"

#include <chrono>
#include <stdexcept>
#include <thread>

#include "backend/cpu/thread_pool.h"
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

TEST_CASE("a pool that is kept awake runs nested work and that of other pools, and passes on a fault") {
    const ThreadPool pool(3, VectorLevel::baseline), other(2, VectorLevel::baseline);
    std::atomic<int> calls = 0;
    const auto count = [&](size_t /*part*/) { ++calls; };
    const auto body = [&] {
        pool.each([&](size_t /*part*/) { pool.each(count); });
        pool.keep_awake([&] { other.each(count); });
        throw std::runtime_error("fault");
    };
    CHECK_THROWS_WITH(pool.keep_awake(body), "fault");
    pool.each(count);
    CHECK(calls == pool.size() * pool.size() + other.size() + pool.size());
}

}  // namespace stoker::test
