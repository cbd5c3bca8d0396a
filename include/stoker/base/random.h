#pragma once

#include <cstdint>
#include <initializer_list>
#include <span>
#include <utility>

#include "stoker/base/portable.h"

namespace stoker {

/// The SplitMix64 finaliser: every bit of the result depends on every bit of `x`.
STOKER_INLINE constexpr uint64_t mix_bits(uint64_t x) {
    x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9ULL;
    x = (x ^ (x >> 27)) * 0x94d049bb133111ebULL;
    return x ^ (x >> 31);
}

/// What a random stream is for. The numbers are part of what a seed means: never reuse one.
enum class Purpose : uint64_t { weights = 1, order, augment, input_size, dropout, learning_rate, other };

/// A stream that is a pure function of the seed and a place in the run, alike on every platform
/// (the standard library's distributions are not).
class Random {
public:
    explicit Random(uint64_t seed, Purpose purpose = Purpose::other,
                    std::initializer_list<uint64_t> place = {})
        : state_(mix_bits(mix_bits(seed + kStep) + static_cast<uint64_t>(purpose))) {
        for (const uint64_t index : place) state_ = mix_bits(state_ + kStep + index);
    }

    uint64_t bits() { return mix_bits(state_ += kStep); }
    /// In [0, 1).
    float uniform() { return static_cast<float>(bits() >> 40) * 0x1p-24F; }
    float uniform(float low, float high) { return low + (high - low) * uniform(); }
    /// In [0, count).
    uint64_t below(uint64_t count) { return bits() % count; }
    /// In [low, high].
    int between(int low, int high) { return low + static_cast<int>(below(high - low + 1)); }
    bool coin() { return (bits() >> 63) != 0; }

    /// Darknet's scale(s): U(1, s), inverted half of the time.
    float scale(float limit) {
        const float factor = uniform(1, limit);
        return coin() ? factor : 1 / factor;
    }

    template <typename T>
    void shuffle(std::span<T> items) {
        for (size_t i = items.size(); i > 1; --i) std::swap(items[i - 1], items[below(i)]);
    }

private:
    static constexpr uint64_t kStep = 0x9e3779b97f4a7c15ULL;
    uint64_t state_;
};

}  // namespace stoker
