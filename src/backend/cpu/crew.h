#pragma once

#include <atomic>
#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <mutex>
#include <vector>

namespace stoker {

/// Hands the parts of many short jobs to threads that stand by. A network has hundreds of such jobs, and
/// waking a thread takes longer than many of them. OpenMP's own waiting does not serve: GCC's all but stops
/// spinning once a process has more OpenMP threads than cores, as it has with a second detector, even an idle
/// one.
class Crew {
public:
    explicit Crew(size_t parts) : taken_(parts) {}

    size_t size() const { return taken_.size(); }
    /// For the leader: whether it is inside run().
    bool is_busy() const { return work_ != nullptr; }

    /// The leader calls work(part) for part 0, and for any other whose thread has not come for it by then.
    /// Returns when all are done. `work` must not throw.
    template <typename Work>
    void run(Work& work) {
        work_ = &work;
        call_ = [](void* erased, size_t part) { (*static_cast<Work*>(erased))(part); };
        run_job();
        work_ = nullptr;
    }

    /// Each other thread stays in here, for its own part, until the leader calls dismiss().
    void serve(size_t part);
    void dismiss();

private:
    /// On a cache line of its own.
    struct alignas(64) Counter {
        std::atomic<uint32_t> value = 0;
    };

    void run_job() noexcept;
    bool take(size_t part, uint32_t job);
    uint32_t await_change(const Counter& counter, uint32_t old);
    void wake_sleepers();

    Counter job_, unfinished_, sleepers_;
    std::vector<Counter> taken_;  ///< The last job of which each part was taken.
    void* work_ = nullptr;
    void (*call_)(void*, size_t) = nullptr;
    std::mutex mutex_;
    std::condition_variable changed_;
};

}  // namespace stoker
