#include "backend/cpu/crew.h"

#include <chrono>

#if defined(__SSE2__) || defined(_M_X64)
#include <emmintrin.h>
#endif

namespace stoker {
namespace {

constexpr uint32_t kDismissed = UINT32_MAX;

}  // namespace

// Spins for a few times as long as a wake-up takes, and then sleeps, so that a shared core is given up.
uint32_t Crew::await_change(const Counter& counter, uint32_t old) {
    using Clock = std::chrono::steady_clock;
    constexpr std::chrono::microseconds kSpin(250);
    constexpr int kTurns = 64;  // between two looks at the clock
    for (const auto end = Clock::now() + kSpin; Clock::now() < end;) {
        for (int turn = 0; turn < kTurns; ++turn) {
            if (const uint32_t value = counter.value; value != old) return value;
#if defined(__SSE2__) || defined(_M_X64)
            _mm_pause();
#endif
        }
    }
    std::unique_lock lock(mutex_);
    ++sleepers_.value;
    changed_.wait(lock, [&] { return counter.value != old; });
    --sleepers_.value;
    return counter.value;
}

void Crew::wake_sleepers() {
    if (sleepers_.value == 0) return;
    // A thread between its last look and its sleep holds the lock.
    mutex_.lock();
    mutex_.unlock();
    changed_.notify_all();
}

// A thread that comes late for a job finds that its part has been taken, whatever has happened since.
bool Crew::take(size_t part, uint32_t job) {
    std::atomic<uint32_t>& taken = taken_[part].value;
    uint32_t before = job - 1;
    return taken == before && taken.compare_exchange_strong(before, job);
}

void Crew::run_job() noexcept {
    unfinished_.value = static_cast<uint32_t>(size() - 1);
    const uint32_t job = ++job_.value;
    wake_sleepers();
    call_(work_, 0);
    for (size_t part = 1; part < size() && unfinished_.value > 0; ++part) {
        if (!take(part, job)) continue;
        call_(work_, part);
        --unfinished_.value;
    }
    for (uint32_t left = unfinished_.value; left > 0;) left = await_change(unfinished_, left);
}

void Crew::serve(size_t part) {
    for (uint32_t job = 0; (job = await_change(job_, job)) != kDismissed;) {
        if (!take(part, job)) continue;
        call_(work_, part);
        if (--unfinished_.value == 0) wake_sleepers();
    }
}

void Crew::dismiss() {
    job_.value = kDismissed;
    wake_sleepers();
}

}  // namespace stoker
