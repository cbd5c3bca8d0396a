#pragma once

// Takes the place of the back end's file of this name. A thread cannot trade values with its warp here, so
// its fragments hold all that its own sums need.

#include <cstring>
#include <vector>

#include "backend/cuda/kernels/pack.cuh"
#include "stoker/math/half.h"

namespace stoker::cuda {

/// A copy's target is NaN from its start until its thread waits for it. So a wait that is missing shows, and
/// so does a copy that starts while others still read what was there.
struct StartedCopy {
    uint4* target;  ///< Null at the end of a group.
    uint4 bytes;
};

inline std::vector<StartedCopy>& started_copies() {
    static std::vector<StartedCopy> of_thread[1024];
    return of_thread[threadIdx.x];
}

template <bool will_be_read_again>
void start_copy(uint4* target, const void* source, bool exists) {
    started_copies().push_back({target, exists ? *static_cast<const uint4*>(source) : uint4{}});
    std::memset(target, 0xff, sizeof *target);
}

inline void close_copy_group() {
    started_copies().push_back({});
}

template <int left>
void wait_for_copy_groups() {
    std::vector<StartedCopy>& copies = started_copies();
    int groups = 0;
    for (const StartedCopy& copy : copies) groups += copy.target == nullptr ? 1 : 0;
    auto next = copies.begin();
    for (; groups > left; ++next) {
        if (next->target == nullptr) --groups;
        if (next->target != nullptr) *next->target = next->bytes;
    }
    copies.erase(copies.begin(), next);
}

template <typename T, typename Locator>
void read_row(const Locator& chunk, unsigned row, float (&values)[16]) {
    std::conditional_t<std::is_same_v<T, __half>, Float16, BFloat16> stored[16];
    std::memcpy(stored, chunk(row, 0), sizeof(uint4));
    std::memcpy(stored + 8, chunk(row, 1), sizeof(uint4));
    for (int i = 0; i < 16; ++i) values[i] = widen(stored[i]);
}

template <typename T>
struct PixelFragment {
    float rows[2][16];

    template <typename Locator>
    void load(const Locator& chunk) {
        for (unsigned i = 0; i < 2; ++i) read_row<T>(chunk, 8 * i + threadIdx.x % 32 / 4, rows[i]);
    }
};

template <typename T>
struct FilterFragment {
    float rows[2][2][16];

    template <typename Locator>
    void load(const Locator& chunk) {
        for (unsigned h = 0; h < 2; ++h) {
            for (unsigned j = 0; j < 2; ++j) read_row<T>(chunk, 8 * h + threadIdx.x % 4 * 2 + j, rows[h][j]);
        }
    }
};

template <typename T>
void multiply_add(const PixelFragment<T>& a, const FilterFragment<T>& b, float (&sums)[2][4]) {
    for (int h = 0; h < 2; ++h) {
        for (int own = 0; own < 4; ++own) {
            float sum = 0;
            for (int k = 0; k < 16; ++k) sum += a.rows[own / 2][k] * b.rows[h][own % 2][k];
            sums[h][own] += sum;
        }
    }
}

}  // namespace stoker::cuda
