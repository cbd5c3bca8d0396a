#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <functional>

#include "backend/cpu/crew.h"
#include "backend/cpu/kernels.h"

namespace stoker {

/// The compute threads of one CPU back end, and the kernels that they run. Work is cut by the thread
/// count alone, never by timing, so that sums come out the same in every run.
class ThreadPool {
public:
    ThreadPool(int threads, VectorLevel level);

    int size() const { return threads_; }
    VectorLevel level() const { return level_; }
    const Kernels& kernels() const { return kernels_; }

    /// Makes this the pool that libraries get when the calling thread runs them.
    void activate() const;

    /// Calls `body`, while the other threads stand by for what it gives to any pool of this size. Libraries
    /// that it runs get only the calling thread.
    void keep_awake(const std::function<void()>& body) const;

    /// Calls work(part) for each part below size(). Parts must not wait for each other.
    template <typename Work>
    void each(Work work) const {
        activate();
        if (Crew* crew = crew_standing_by()) return crew->run(work);
#pragma omp parallel for schedule(static, 1)
        for (int part = 0; part < threads_; ++part) work(static_cast<size_t>(part));
    }

    /// Calls work(part, begin, end) for even shares of [0, count), leaving out empty ones.
    template <typename Work>
    void share(size_t count, Work work) const {
        each([&](size_t part) {
            const size_t begin = count * part / threads_;
            const size_t end = count * (part + 1) / threads_;
            if (begin < end) work(part, begin, end);
        });
    }

    /// Calls work(part, index) for each index of [0, count). A thread that a loader holds up takes fewer,
    /// so the result must not depend on `part`, which only names scratch memory.
    template <typename Work>
    void deal(size_t count, Work work) const {
        std::atomic<size_t> next = 0;
        each([&](size_t part) {
            for (size_t index = next++; index < count; index = next++) work(part, index);
        });
    }

    /// As deal(), with work(part, index, next), where `next` is the index that the thread takes afterwards,
    /// or not below `count`.
    template <typename Work>
    void deal_ahead(size_t count, Work work) const {
        std::atomic<size_t> untaken = threads_;
        each([&](size_t part) {
            for (size_t index = part, next = 0; index < count; index = next)
                work(part, index, next = untaken++);
        });
    }

    /// Deals out work(begin, end) in pieces of about 128 KB, for items of `values` values each.
    template <typename Work>
    void deal_ranges(size_t count, size_t values, Work work) const {
        const size_t step = std::max<size_t>(1, 32768 / values);
        deal((count + step - 1) / step,
             [&](size_t /*part*/, size_t piece) { work(piece * step, std::min(count, (piece + 1) * step)); });
    }

private:
    Crew* crew_standing_by() const;

    int threads_;
    VectorLevel level_;
    Kernels kernels_;
};

constexpr size_t divide_up(size_t value, size_t divisor) {
    return (value + divisor - 1) / divisor;
}

/// The size of the fewest equal blocks, a multiple of `parts` of them, that hold about `limit` items at most.
/// It is a multiple of `multiple`.
constexpr size_t even_block(size_t items, size_t limit, size_t parts, size_t multiple) {
    const size_t blocks = divide_up(divide_up(items, limit), parts) * parts;
    return divide_up(divide_up(items, blocks), multiple) * multiple;
}

/// Room for so many 32-bit words in an odd number of cache lines, so that arrays which lie that far apart do
/// not meet in one set of the cache.
constexpr size_t odd_lines(size_t words) {
    constexpr size_t kLineWords = 16;
    return (divide_up(words, kLineWords) | 1) * kLineWords;
}

/// Pixels `begin` to `end` as one row.
inline Tensor pixel_range(const Tensor& t, size_t begin, size_t end) {
    void* data = static_cast<std::byte*>(t.data) + begin * t.stride * size_of(t.type);
    return {data, t.type, 1, 1, static_cast<int32_t>(end - begin), t.channels, t.stride};
}

/// Some FP32 pixels in a thread's scratch memory.
inline Tensor scratch_pixels(float* room, size_t pixels, int channels, int stride) {
    return {room, DataType::f32, 1, 1, static_cast<int32_t>(pixels), channels, stride};
}

/// On this thread, and through `map` if there is one.
inline void copy_through(const Kernels& kernels, const Tensor& x, const ChannelMap* map, const Tensor& y) {
    map != nullptr ? kernels.normalize.apply(x, *map, y) : kernels.element.convert(x, 1, y);
}

void convert_tensor(const ThreadPool& pool, const Tensor& x, float factor, const Tensor& y);

}  // namespace stoker
